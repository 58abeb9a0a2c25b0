/* NVIDIA's own headers, which scripts/install-test-tools fetches. */
#pragma once

#include <cuda.h>
#include <nvml.h>

/* nccl.h includes CUDA's runtime, whose headers need those of its compiler. All that it takes from
 * there is the stream, which is the driver's under another name. */
#define __CUDA_RUNTIME_H__
#define __CUDA_FP16_H__
typedef CUstream cudaStream_t;
#include <nccl.h>
