// k-means, as scikit-learn pickles it or as a bare array of centres.

import { member, PyObject } from "../io/pickle/python.js";
import { invalid } from "../io/problems.js";
import { locate } from "../io/tensor.js";
import { pickledNotes, trailingNotes } from "./common/notes.js";
import type { Family } from "./family.js";

/** Other estimators have centres too, but do not all label by the nearest: BisectingKMeans walks a tree. */
const ESTIMATORS = /\.(MiniBatch)?KMeans$/;

export const kmeans: Family<"quantizer"> = {
  name: "kmeans",
  role: "quantizer",
  title: "k-means, as KMeans, MiniBatchKMeans or a .npy",
  recognises({ container }) {
    if (container?.kind !== "pickle") return container?.kind === "npy";
    const { root, array } = container.pickled;
    return (root instanceof PyObject && ESTIMATORS.test(root.type)) || array(root) !== undefined;
  },
  async read({ path, container }) {
    const pickled = container?.kind === "pickle" ? container.pickled : undefined;
    const centres =
      container?.kind === "npy"
        ? container.array
        : (pickled?.array(pickled.root) ?? pickled?.array(member(pickled.root, "cluster_centers_")));
    if (!centres) throw invalid(path, "is a k-means model with no cluster_centers_", "Fit it before saving it");
    if (centres.shape.length !== 2) {
      const cure = "k-means centres must be [codes, width]";
      throw invalid(path, `holds an array of shape [${centres.shape.join(", ")}]`, cure);
    }
    const codebook = await locate(path, "the array of centres", centres);
    const notes = pickled ? pickledNotes(path, pickled.root) : await trailingNotes(path, centres, codebook);
    const tensors = { "codebook.0": codebook };
    return { family: "kmeans", settings: {}, tensors, path, width: centres.shape[1], notes, warnings: [] };
  },
};
