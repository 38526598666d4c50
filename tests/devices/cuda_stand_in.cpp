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
  return (driver.device = dev), (*pctx = kContext), CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext /*ctx*/) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return (*device = driver.device), CUDA_SUCCESS; }
CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  return snprintf(pciBusId, len, "0000:%02X:00.0", 0xc1 + dev), CUDA_SUCCESS;
}
CUresult cuMemGetInfo(size_t* free, size_t* total) { return driver.read_memory(free, total), CUDA_SUCCESS; }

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
