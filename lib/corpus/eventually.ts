/** A value that most rows have at once, and that some must wait for. An `await` for each row would slow a listing. */
export type Eventually<Value> = Value | Promise<Value>;

export function whenReady<Value, Result>(
  value: Eventually<Value>,
  next: (value: Value) => Eventually<Result>,
): Eventually<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}

export function whenAllReady<Value, Result>(
  values: Eventually<Value>[],
  next: (values: Value[]) => Result,
): Eventually<Result> {
  return values.some((value) => value instanceof Promise) ? Promise.all(values).then(next) : next(values as Value[]);
}
