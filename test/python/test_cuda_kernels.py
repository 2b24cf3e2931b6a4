"""Checks the ops that have run on the stand-in device against the real CUDA library, which loads without a card."""

import unittest
from pathlib import Path

import torch
from support import ROOT

SCHEMAS = (ROOT / "test/fixtures/cuda-kernels.txt").read_text().splitlines()
# This op has no kernel of its own on any device. It chooses among these.
CHOOSES = {"aten::convolution": ["aten::cudnn_convolution", "aten::_conv_depthwise2d"]}


def has_cuda_kernel(name):
    return torch._C._dispatch_has_kernel_for_dispatch_key(name, "CUDA")


class CudaKernels(unittest.TestCase):
    def test_the_library_is_the_pinned_one(self):
        self.assertIn("libtorch_cuda.so", Path("/proc/self/maps").read_text())
        pinned = (ROOT / "lib/setup/wheels.ts").read_text()
        self.assertIn(f'TORCH_VERSION = "{torch.__version__.split("+")[0]}"', pinned)

    def test_an_op_of_the_cpu_alone_would_be_found_out(self):
        self.assertFalse(has_cuda_kernel("aten::_scaled_dot_product_flash_attention_for_cpu"))

    def test_each_op_has_its_schema_and_a_cuda_kernel(self):
        self.assertGreater(len(SCHEMAS), 30)
        for schema in SCHEMAS:
            name = schema.split("(")[0]
            with self.subTest(name):
                base, _, overload = name.partition(".")
                self.assertEqual(str(torch._C._get_schema(base, overload)), schema)
                self.assertTrue(all(map(has_cuda_kernel, CHOOSES.get(name, [name]))))
