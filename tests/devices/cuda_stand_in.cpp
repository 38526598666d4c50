// libcuda, against NVIDIA's headers. It tells the stand-in CUPTI of each call, with CUPTI's own structs.
#include <cuda.h>
#include <cupti.h>

#include "stand_in.h"

static stand_in::Driver driver;
static auto* const kContext = reinterpret_cast<CUcontext>(0x1000);

extern "C" {
CUpti_CallbackFunc stand_in_listener;
}

template <typename Parameters, typename Work>
static CUresult traced(CUpti_CallbackId id, const Parameters& parameters, Work work) {
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{};
  data.functionParams = &parameters;
  data.functionReturnValue = &result;
  data.context = kContext;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    if (site == CUPTI_API_EXIT) result = static_cast<CUresult>(work());
    data.callbackSite = site;
    if (stand_in_listener != nullptr) stand_in_listener(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }
  return result;
}
#define TRACED(name, work, ...) traced(CUPTI_DRIVER_TRACE_CBID_##name, name##_params{__VA_ARGS__}, [&] { return work; })

template <typename Place>
static CUresult give(Place* place, void* block) {
  *place = reinterpret_cast<Place>(block);
  return block == nullptr ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*Flags*/) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  return (stand_in::device = dev), (*pctx = kContext), CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext /*ctx*/) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return (*device = stand_in::device), CUDA_SUCCESS; }
CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  return snprintf(pciBusId, len, "0000:%02X:00.0", 0xc1 + (stand_in::has_parts() ? 0 : dev)), CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char* name, int len, CUdevice /*dev*/) {
  return snprintf(name, len, "Stand-in%s", stand_in::has_parts() ? " MIG 2g.16gb" : ""), CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice dev) {
  return std::memcpy(uuid, stand_in::uuid_of(dev).data(), sizeof *uuid), CUDA_SUCCESS;
}
CUresult cuMemGetInfo(size_t* free, size_t* total) { return stand_in::Driver::read_memory(free, total), CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  return TRACED(cuMemAlloc_v2, give(dptr, driver.allocate(bytesize)), dptr, bytesize);
}
CUresult cuMemAllocManaged(CUdeviceptr* dptr, size_t bytesize, unsigned flags) {
  return TRACED(cuMemAllocManaged, give(dptr, driver.allocate(bytesize)), dptr, bytesize, flags);
}
CUresult cuMemAllocHost(void** pp, size_t bytesize) {
  return TRACED(cuMemAllocHost_v2, give(pp, stand_in::Driver::pin(bytesize)), pp, bytesize);
}
CUresult cuMemFree(CUdeviceptr dptr) {
  return TRACED(cuMemFree_v2, (driver.release(reinterpret_cast<void*>(dptr)), 0), dptr);
}
CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount) {
  return TRACED(cuMemcpyHtoD_v2, stand_in::Driver::copy(), dstDevice, srcHost, ByteCount);
}
CUresult cuMemcpyDtoH(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
  return TRACED(cuMemcpyDtoH_v2, stand_in::Driver::copy(), dstHost, srcDevice, ByteCount);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* prop,
                     unsigned long long flags) {
  return TRACED(cuMemCreate, give(handle, std::malloc(1)), handle, size, prop, flags);
}
CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return TRACED(cuMemMap, 0, ptr, size, offset, handle, flags);
}
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { return TRACED(cuMemRelease, 0, handle); }
CUresult cuMemPoolImportPointer(CUdeviceptr* ptr_out, CUmemoryPool pool, CUmemPoolPtrExportData* shareData) {
  return TRACED(cuMemPoolImportPointer, give(ptr_out, stand_in::address_in(*shareData)), ptr_out, pool, shareData);
}
CUresult cuArrayCreate(CUarray* pHandle, const CUDA_ARRAY_DESCRIPTOR* pAllocateArray) {
  return TRACED(cuArrayCreate_v2, give(pHandle, std::malloc(1)), pHandle, pAllocateArray);
}
CUresult cuArray3DCreate(CUarray* pHandle, const CUDA_ARRAY3D_DESCRIPTOR* pAllocateArray) {
  return TRACED(cuArray3DCreate_v2, give(pHandle, std::malloc(1)), pHandle, pAllocateArray);
}
CUresult cuMemcpyDtoA(CUarray dstArray, size_t dstOffset, CUdeviceptr srcDevice, size_t ByteCount) {
  return TRACED(cuMemcpyDtoA_v2, 0, dstArray, dstOffset, srcDevice, ByteCount);
}
CUresult cuMemcpyAtoD(CUdeviceptr dstDevice, CUarray srcArray, size_t srcOffset, size_t ByteCount) {
  return TRACED(cuMemcpyAtoD_v2, 0, dstDevice, srcArray, srcOffset, ByteCount);
}
CUresult cuMemcpyAtoA(CUarray dstArray, size_t dstOffset, CUarray srcArray, size_t srcOffset, size_t ByteCount) {
  return TRACED(cuMemcpyAtoA_v2, 0, dstArray, dstOffset, srcArray, srcOffset, ByteCount);
}
CUresult cuMemcpy2D(const CUDA_MEMCPY2D* pCopy) { return TRACED(cuMemcpy2D_v2, 0, pCopy); }
CUresult cuMemcpy3D(const CUDA_MEMCPY3D* pCopy) { return TRACED(cuMemcpy3D_v2, 0, pCopy); }

#if CUDA_VERSION >= 13000
CUresult cuMemcpyBatchAsync(CUdeviceptr* dsts, CUdeviceptr* srcs, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attrs, size_t* attrsIdxs, size_t numAttrs, CUstream hStream) {
  return TRACED(cuMemcpyBatchAsync_v2, 0, dsts, srcs, sizes, count, attrs, attrsIdxs, numAttrs, hStream);
}
CUresult cuMemcpy3DBatchAsync(size_t numOps, CUDA_MEMCPY3D_BATCH_OP* opList, unsigned long long flags,
                              CUstream hStream) {
  return TRACED(cuMemcpy3DBatchAsync_v2, 0, numOps, opList, flags, hStream);
}
CUresult cuGraphAddNode(CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies,
                        const CUgraphEdgeData* dependencyData, size_t numDependencies, CUgraphNodeParams* nodeParams) {
  const auto add = [&, &wanted = nodeParams->alloc] {
    return nodeParams->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? give(&wanted.dptr, driver.allocate(wanted.bytesize))
                                                            : CUDA_SUCCESS;
  };
  return TRACED(cuGraphAddNode_v2, add(), phGraphNode, hGraph, dependencies, dependencyData, numDependencies,
                nodeParams);
}
#endif

// What the plugins of GCC and LLVM need besides, to start and to move data.
CUresult cuDeviceGetCount(int* count) { return (*count = stand_in::kDevices), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return (*device = ordinal), CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute /*attrib*/, CUdevice /*dev*/) {
  return (*pi = 32), CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext* pctx) { return (*pctx = kContext), CUDA_SUCCESS; }
CUresult cuModuleGetGlobal(CUdeviceptr* /*dptr*/, size_t* /*bytes*/, CUmodule /*hmod*/, const char* /*name*/) {
  return CUDA_ERROR_NOT_FOUND;
}
CUresult cuMemGetAddressRange(CUdeviceptr* pbase, size_t* psize, CUdeviceptr dptr) {
  const auto [start, size] = driver.range_of(reinterpret_cast<void*>(dptr));
  return (*psize = size), start == nullptr ? CUDA_ERROR_NOT_FOUND : give(pbase, start);
}
CUresult cuStreamCreate(CUstream* phStream, unsigned /*Flags*/) { return give(phStream, std::malloc(1)); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount, CUstream hStream) {
  return TRACED(cuMemcpyHtoDAsync_v2, 0, dstDevice, srcHost, ByteCount, hStream);
}
CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  return TRACED(cuMemcpyDtoHAsync_v2, 0, dstHost, srcDevice, ByteCount, hStream);
}
SUCCEED(cuCtxCreate_v2, cuCtxDestroy_v2, cuCtxEnablePeerAccess, cuCtxGetLimit, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2,
        cuCtxSetLimit, cuCtxSynchronize, cuDeviceCanAccessPeer, cuDevicePrimaryCtxGetState,
        cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxSetFlags_v2, cuDeviceTotalMem, cuDeviceTotalMem_v2,
        cuDriverGetVersion, cuEventCreate, cuEventDestroy, cuEventDestroy_v2, cuEventElapsedTime, cuEventQuery,
        cuEventRecord, cuEventSynchronize, cuFuncGetAttribute, cuGetErrorString, cuLaunchKernel, cuLinkAddData,
        cuLinkComplete, cuLinkCreate, cuLinkDestroy, cuMemAllocHost, cuMemFreeHost, cuMemHostGetDevicePointer_v2,
        cuMemcpy, cuMemcpyDtoDAsync_v2, cuMemcpyPeerAsync, cuModuleGetFunction, cuModuleLoad, cuModuleLoadData,
        cuModuleLoadDataEx, cuModuleUnload, cuStreamAddCallback, cuStreamDestroy_v2, cuStreamQuery, cuStreamSynchronize,
        cuStreamWaitEvent)

CUresult cuDevicePrimaryCtxReset(CUdevice /*dev*/) {
  CUpti_ResourceData data{};
  data.context = kContext;
  if (stand_in_listener != nullptr)
    stand_in_listener(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &data);
  return driver.reset(), CUDA_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter): as the header has it
CUresult cuPointerGetAttributes(unsigned /*numAttributes*/, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr ptr) {
  const auto [start, size] = driver.range_of(reinterpret_cast<void*>(ptr));
  if (*attributes == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *static_cast<char**>(*data) = start;
  if (*attributes == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *static_cast<size_t*>(*data) = size;
  return CUDA_SUCCESS;
}
