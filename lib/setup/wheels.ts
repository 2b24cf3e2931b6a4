export interface Wheel {
  file: string;
  bytes: number;
  sha256: string;
}

export const TORCH_VERSION = "2.14.1";

/** The wheel's Python version does not matter, because nothing that uses Python is unpacked. */
export const TORCH_WHEEL: Wheel = {
  file: "torch-2.14.1-cp311-cp311-manylinux_2_28_x86_64.whl",
  bytes: 554581699,
  sha256: "305a61f61f35f128579f299c5bd33d475f6a01c6307336139632e30856c4854d",
};

/** libtorch_cpu.so links against these, so they are needed even without a GPU. */
export const RUNTIME_WHEELS: Wheel[] = [
  {
    file: "nvidia_cuda_cupti-13.0.85-py3-none-manylinux_2_25_x86_64.whl",
    bytes: 10715597,
    sha256: "4eb01c08e859bf924d222250d2e8f8b8ff6d3db4721288cf35d14252a4d933c8",
  },
  {
    file: "nvidia_cuda_runtime-13.0.96-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
    bytes: 2243632,
    sha256: "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
  },
];

/** The other NVIDIA wheels that the metadata of the torch wheel requires, directly or through cuda-toolkit 13.0.3. */
export const CUDA_WHEELS: Wheel[] = [
  {
    file: "nvidia_cublas-13.1.1.3-py3-none-manylinux_2_27_x86_64.whl",
    bytes: 423138758,
    sha256: "37936a16db8fe4ac1f065c2139360608a543a09275cb1a1af612e08cfa065436",
  },
  {
    file: "nvidia_cuda_nvrtc-13.0.88-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl",
    bytes: 90215200,
    sha256: "ad9b6d2ead2435f11cbb6868809d2adeeee302e9bb94bcf0539c7a40d80e8575",
  },
  {
    file: "nvidia_cudnn_cu13-9.24.0.43-py3-none-manylinux_2_27_x86_64.whl",
    bytes: 553099438,
    sha256: "71f181cd810e90f9b6023b01186fe82d13d65f0ec098581ee201d39fad769e4b",
  },
  {
    file: "nvidia_cufft-12.0.0.61-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
    bytes: 214085489,
    sha256: "6c44f692dce8fd5ffd3e3df134b6cdb9c2f72d99cf40b62c32dde45eea9ddad3",
  },
  {
    file: "nvidia_cufile-1.15.1.6-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
    bytes: 1223672,
    sha256: "08a3ecefae5a01c7f5117351c64f17c7c62efa5fffdbe24fc7d298da19cd0b44",
  },
  {
    file: "nvidia_curand-10.4.0.35-py3-none-manylinux_2_27_x86_64.whl",
    bytes: 59544258,
    sha256: "1aee33a5da6e1db083fe2b90082def8915f30f3248d5896bcec36a579d941bfc",
  },
  {
    file: "nvidia_cusolver-12.0.4.66-py3-none-manylinux_2_27_x86_64.whl",
    bytes: 200941980,
    sha256: "0a759da5dea5c0ea10fd307de75cdeb59e7ea4fcb8add0924859b944babf1112",
  },
  {
    file: "nvidia_cusparse-12.6.3.3-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
    bytes: 145942937,
    sha256: "2b3c89c88d01ee0e477cb7f82ef60a11a4bcd57b6b87c33f789350b59759360b",
  },
  {
    file: "nvidia_cusparselt_cu13-0.8.1-py3-none-manylinux2014_x86_64.whl",
    bytes: 170148586,
    sha256: "786ce87568c303fadb5afcc7102d454cd3040d75f6f8626f5db460d1871f4dd0",
  },
  {
    file: "nvidia_nccl_cu13-2.30.7-py3-none-manylinux_2_18_x86_64.whl",
    bytes: 215965170,
    sha256: "cefa7fdb9710efd0f39c5f1be1d61ff6fc9a996c451265bd7fbdcf9455ed4b50",
  },
  {
    file: "nvidia_nvjitlink-13.5.79-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl",
    bytes: 47296552,
    sha256: "a5921ccc7a3b110952e60bfac6b4886d296f526d51c07beeef7e51113651dcf0",
  },
  {
    file: "nvidia_nvshmem_cu13-3.4.5-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
    bytes: 60412546,
    sha256: "290f0a2ee94c9f3687a02502f3b9299a9f9fe826e6d0287ee18482e78d495b80",
  },
  {
    file: "nvidia_nvtx-13.0.85-py3-none-manylinux1_x86_64.manylinux_2_5_x86_64.whl",
    bytes: 148047,
    sha256: "4936d1d6780fbe68db454f5e72a42ff64d1fd6397df9f363ae786930fd5c1cd4",
  },
];

/** The oldest NVIDIA driver series that runs these wheels, which are for CUDA 13. */
export const MIN_DRIVER = 580;
/** The oldest cards that they have kernels for are those of the T4's generation. */
export const MIN_CAPABILITY = 7.5;
