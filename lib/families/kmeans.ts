import { quote } from "../core/wording.js";
import type { ModelSpec } from "../engine/spec.js";
import type { PickledArrays } from "../io/pickle/joblib.js";
import { member, PyObject } from "../io/pickle/python.js";
import { invalid, unsupported } from "../io/problems.js";
import { locate, type StoredTensor } from "../io/tensor.js";

/** Other estimators have centres too, but do not all label by the nearest: BisectingKMeans walks a tree. */
const ESTIMATORS = /\.(MiniBatch)?KMeans$/;

export function isKMeans({ root, array }: PickledArrays): boolean {
  return (root instanceof PyObject && ESTIMATORS.test(root.type)) || array(root) !== undefined;
}

/** The centres of a scikit-learn estimator, or the array that was pickled alone. */
export function pickledCentres(path: string, pickled: PickledArrays): StoredTensor {
  const { root, array } = pickled;
  if (!isKMeans(pickled)) {
    const what =
      root instanceof PyObject ? `a pickled ${quote(root.type)}` : "pickled data that is not a k-means model";
    throw unsupported(path, what, "Use scikit-learn's KMeans or MiniBatchKMeans, or save the centres as .npy");
  }
  const centres = array(root) ?? array(member(root, "cluster_centers_"));
  if (!centres) throw invalid(path, "is a k-means model with no cluster_centers_", "Fit it before saving it");
  return centres;
}

export async function kmeansSpec(path: string, centres: StoredTensor): Promise<ModelSpec> {
  if (centres.shape.length !== 2) {
    throw invalid(
      path,
      `holds an array of shape [${centres.shape.join(", ")}]`,
      "k-means centres must be [codes, width]",
    );
  }
  const tensors = { "codebook.0": await locate(path, "the array of centres", centres) };
  return { family: "kmeans", settings: {}, tensors, path, warnings: [] };
}
