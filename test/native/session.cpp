#include "session.h"

#include <ATen/ops/tensor.h>

#include <utility>

namespace speechtok::check {
namespace {

template <typename Value>
Value value_of(Outcome<Value> outcome) {
  if (const auto* error = std::get_if<Error>(&outcome)) throw std::runtime_error(error->code + ": " + error->message);
  return std::get<Value>(std::move(outcome));
}

}  // namespace

Session::Session(EngineOptions options)
    : engine_(std::move(options), [this](Outcome<ModelTraits> outcome) { loaded_.set_value(std::move(outcome)); }) {
  value_of(loaded_.get_future().get());
}

std::future<Outcome<Result>> Session::submit(Task task, const at::Tensor& input) {
  const auto promise = std::make_shared<std::promise<Outcome<Result>>>();
  auto future = promise->get_future();
  Request request;
  request.task = task;
  request.read = [values = input.contiguous()](int /*sample_rate*/) {
    return Buffer<float>(std::span(values.const_data_ptr<float>(), values.numel()));
  };
  request.reply = [promise](Outcome<Result> outcome) { promise->set_value(std::move(outcome)); };
  engine_.submit(std::move(request));
  return future;
}

std::vector<at::Tensor> Session::run(Task task, const std::vector<at::Tensor>& inputs) {
  std::vector<std::future<Outcome<Result>>> futures(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) futures[index] = submit(task, inputs[index]);
  std::vector<at::Tensor> outputs(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) outputs[index] = to_tensor(futures[index].get());
  return outputs;
}

void Session::expect_no_fallback() const {
  for (const Verdict& verdict : engine_.verdicts()) TORCH_CHECK(verdict.warning.empty(), verdict.warning);
}

at::Tensor prepared(const at::Tensor& clip, const std::function<void(Buffer<float>&)>& prepare) {
  const auto samples = clip.contiguous();
  Buffer<float> values(std::span(samples.const_data_ptr<float>(), samples.numel()));
  prepare(values);
  return at::tensor(at::ArrayRef(values.span().data(), values.size()));
}

at::Tensor to_tensor(Outcome<Result> outcome) {
  const Result result = value_of(std::move(outcome));
  const auto copy = [](const auto& values) { return at::tensor(at::ArrayRef(values.span().data(), values.size())); };
  return std::visit(copy, result.values).view({result.rows, result.columns});
}

}  // namespace speechtok::check
