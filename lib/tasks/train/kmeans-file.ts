import { extname } from "node:path";
import { NOTES_KEY } from "../../families/common/notes.js";
import { arrayHeader } from "../../io/npy-writer.js";
import { writeWhole } from "../../io/pending-file.js";
import {
  bytes,
  call,
  float,
  global,
  instance,
  type Pickled,
  pickle,
  tuple,
  withState,
} from "../../io/pickle/writer.js";
import type { Origin } from "../../recipes/origin.js";

/** The scikit-learn version whose attributes we write. Other versions load the file with their usual warning. */
const SCIKIT_LEARN = "1.9.1";

export interface Centres {
  data: Float32Array;
  clusters: number;
  /** The squared distance of each frame from its centre, summed over all frames. */
  inertia: number;
  passes: number;
}

/** Writes only the centres to a .npy. Otherwise it pickles a MiniBatchKMeans, which loads like fairseq's models. */
export function writeKMeans(path: string, { data, clusters, inertia, passes }: Centres, origin: Origin): Promise<void> {
  const width = data.length / clusters;
  const values = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const notes = JSON.stringify(origin);
  if (extname(path).toLowerCase() === ".npy") {
    return writeWhole(path, [arrayHeader("features", [clusters, width]), values, NOTES_KEY + notes]);
  }
  const estimator = withState(instance(global("sklearn.cluster", "MiniBatchKMeans")), {
    // These are the constructor arguments that fairseq passes. scikit-learn's `repr` and `clone` need them.
    ...{ n_clusters: clusters, init: "k-means++", max_iter: 100, tol: float(0), n_init: 20, verbose: 0 },
    ...{ random_state: null, max_no_improvement: 100, batch_size: 10_000, compute_labels: false },
    ...{ init_size: null, reassignment_ratio: float(0) },
    cluster_centers_: float32Array(values, [clusters, width]),
    inertia_: float(inertia),
    n_iter_: passes,
    n_features_in_: width,
    _n_features_out: clusters,
    _n_threads: 1,
    _sklearn_version: SCIKIT_LEARN,
    [NOTES_KEY]: notes,
  });
  return writeWhole(path, [pickle(estimator, 3)]);
}

/** Pickles an array. It uses NumPy 1's module name, which NumPy 2 also accepts. */
function float32Array(values: Uint8Array, shape: number[]): Pickled {
  const littleEndian = tuple(3, "<", null, null, null, -1, -1, 0);
  const dtype = withState(call(global("numpy", "dtype"), "f4", false, true), littleEndian);
  const rebuild = global("numpy.core.multiarray", "_reconstruct");
  const empty = call(rebuild, global("numpy", "ndarray"), tuple(0), bytes(Buffer.from("b")));
  return withState(empty, tuple(1, tuple(...shape), dtype, false, bytes(values)));
}
