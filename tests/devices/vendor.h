// One set of macros over each vendor's calls, so that one program tests them all. Each call is true on success.
#pragma once

#if defined(WITH_OPENCL)
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
using Buffer = cl_mem;
static cl_context context;
static cl_command_queue queue;
static bool open_device(int /*number*/) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  return (queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr)) != nullptr;
}
#define ALLOCATE(place, size) \
  ((*(place) = clCreateBuffer(context, CL_MEM_READ_WRITE, size, nullptr, nullptr)) != nullptr)
#define MANAGE(place, size) \
  ((*(place) = static_cast<Buffer>(clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0))) != nullptr)
#define PIN(place, size) \
  ((*(place) = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, size, nullptr, nullptr)) != nullptr)
#define RELEASE(buffer) (clReleaseMemObject(buffer) == 0)
#define WRITE(buffer, at, host, size) \
  (clEnqueueWriteBuffer(queue, buffer, CL_TRUE, at, size, host, 0, nullptr, nullptr) == 0)
#define READ(host, buffer, at, size) \
  (clEnqueueReadBuffer(queue, buffer, CL_TRUE, at, size, host, 0, nullptr, nullptr) == 0)

#elif defined(WITH_HIP)
#include <hip/hip_runtime_api.h>
using Buffer = char*;
static bool open_device(int number) { return hipSetDevice(number) == 0; }
#define ALLOCATE(place, size) (hipMalloc(reinterpret_cast<void**>(place), size) == 0)
#define MANAGE(place, size) (hipMallocManaged(reinterpret_cast<void**>(place), size, 1) == 0)
#define PIN(place, size) (hipHostMalloc(place, size, 0) == 0)
#define RELEASE(buffer) (hipFree(buffer) == 0)
#define RESET() (hipDeviceReset() == 0)
#define LAST_ERROR() hipGetLastError()
#define WRITE(buffer, at, host, size) (hipMemcpy((buffer) + (at), host, size, hipMemcpyHostToDevice) == 0)
#define READ(host, buffer, at, size) (hipMemcpy(host, (buffer) + (at), size, hipMemcpyDeviceToHost) == 0)

#elif defined(WITH_ASCEND)
#include "cann.h"
using Buffer = char*;
static bool open_device(int number) { return aclrtSetDevice(number) == 0; }
#define ALLOCATE(place, size) (aclrtMalloc(reinterpret_cast<void**>(place), size, ACL_MEM_MALLOC_HUGE_FIRST) == 0)
#define MANAGE(place, size) (aclrtMemAllocManaged(reinterpret_cast<void**>(place), size, 1) == 0)
#define PIN(place, size) (aclrtMallocHost(place, size) == 0)
#define RELEASE(buffer) (aclrtFree(buffer) == 0)
#define RESET() (aclrtResetDeviceForce(0) == 0)
#define LAST_ERROR() aclrtGetLastError(ACL_RT_THREAD_LEVEL)
#define WRITE(buffer, at, host, size) (aclrtMemcpy((buffer) + (at), size, host, size, ACL_MEMCPY_HOST_TO_DEVICE) == 0)
#define READ(host, buffer, at, size) (aclrtMemcpy(host, size, (buffer) + (at), size, ACL_MEMCPY_DEVICE_TO_HOST) == 0)

#elif defined(WITH_LEVEL_ZERO)
#include <level_zero/ze_api.h>
using Buffer = char*;
static ze_context_handle_t context;
static ze_device_handle_t device;
static ze_command_list_handle_t commands;
static const ze_device_mem_alloc_desc_t kOnDevice{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t kOnHost{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
static bool open_device(int number) {
  const ze_context_desc_t plain{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  ze_command_queue_desc_t queue{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
  queue.mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t devices[2]{};
  uint32_t counts[] = {1, 2};
  return zeInit(0) == 0 && zeDriverGet(counts, &driver) == 0 && zeDeviceGet(driver, counts + 1, devices) == 0 &&
         zeContextCreate(driver, &plain, &context) == 0 &&
         zeCommandListCreateImmediate(context, device = devices[number], &queue, &commands) == 0;
}
#define ALLOCATE(place, size) \
  (zeMemAllocDevice(context, &kOnDevice, size, 8, device, reinterpret_cast<void**>(place)) == 0)
#define MANAGE(place, size) \
  (zeMemAllocShared(context, &kOnDevice, &kOnHost, size, 8, device, reinterpret_cast<void**>(place)) == 0)
#define PIN(place, size) (zeMemAllocHost(context, &kOnHost, size, 8, place) == 0)
#define RELEASE(buffer) (zeMemFree(context, buffer) == 0)
#define WRITE(buffer, at, host, size) \
  (zeCommandListAppendMemoryCopy(commands, (buffer) + (at), host, size, nullptr, 0, nullptr) == 0)
#define READ(host, buffer, at, size) \
  (zeCommandListAppendMemoryCopy(commands, host, (buffer) + (at), size, nullptr, 0, nullptr) == 0)

#elif defined(WITH_CUDA)
#include <cuda.h>
using Buffer = CUdeviceptr;
static bool open_device(int number) {
  CUcontext context = nullptr;
  return cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, number) == 0 && cuCtxSetCurrent(context) == 0;
}
#define ALLOCATE(place, size) (cuMemAlloc(place, size) == 0)
#define MANAGE(place, size) (cuMemAllocManaged(place, size, 1) == 0)
#define PIN(place, size) (cuMemAllocHost(place, size) == 0)
#define RELEASE(buffer) (cuMemFree(buffer) == 0)
#define RESET() (cuDevicePrimaryCtxReset(0) == 0)
#define WRITE(buffer, at, host, size) (cuMemcpyHtoD((buffer) + (at), host, size) == 0)
#define READ(host, buffer, at, size) (cuMemcpyDtoH(host, (buffer) + (at), size) == 0)

#else  // by nvcc, with its static runtime
using Buffer = char*;
static bool open_device(int number) { return cudaSetDevice(number) == 0; }
#define ALLOCATE(place, size) (cudaMalloc(place, size) == 0)
#define MANAGE(place, size) (cudaMallocManaged(place, size) == 0)
#define PIN(place, size) (cudaMallocHost(place, size) == 0)
#define RELEASE(buffer) (cudaFree(buffer) == 0)
#define RESET() (cudaDeviceReset() == 0)
#define WRITE(buffer, at, host, size) (cudaMemcpy((buffer) + (at), host, size, cudaMemcpyHostToDevice) == 0)
#define READ(host, buffer, at, size) (cudaMemcpy(host, (buffer) + (at), size, cudaMemcpyDeviceToHost) == 0)
#endif
