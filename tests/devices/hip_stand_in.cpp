// libamdhip64, against AMD's header. It keeps each thread's last error as ROCm 7 does if STAND_IN_ERRORS_STAY is set.
#include <hip/hip_runtime_api.h>
#include <hsa/hsa.h>

#include "stand_in.h"

static stand_in::Driver driver;
static thread_local hipError_t last_error;

static hipError_t leave(hipError_t error = hipSuccess) {
  if (error != hipSuccess || std::getenv("STAND_IN_ERRORS_STAY") == nullptr) last_error = error;
  return error;
}

template <typename Place>
static hipError_t give(Place* place, void* block) {
  return leave((*place = static_cast<Place>(block)) == nullptr ? hipErrorOutOfMemory : hipSuccess);
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }
hipError_t hipSetDevice(int deviceId) { return (stand_in::device = deviceId), leave(); }
hipError_t hipGetDevice(int* deviceId) { return (*deviceId = stand_in::device), leave(); }
hipError_t hipDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  return snprintf(pciBusId, len, "0000:%02X:00.0", 0xc1 + device), leave();
}
hipError_t hipMemGetInfo(size_t* free, size_t* total) { return stand_in::Driver::read_memory(free, total), leave(); }
hipError_t hipMalloc(void** ptr, size_t size) { return give(ptr, driver.allocate(size)); }
hipError_t hipMallocManaged(void** dev_ptr, size_t size, unsigned /*flags*/) { return hipMalloc(dev_ptr, size); }
hipError_t hipHostMalloc(void** ptr, size_t size, unsigned /*flags*/) { return give(ptr, stand_in::Driver::pin(size)); }
hipError_t hipFree(void* ptr) { return driver.release(ptr), leave(); }
hipError_t hipDeviceReset() { return driver.reset(), leave(); }
hipError_t hipMemcpy(void* /*dst*/, const void* /*src*/, size_t /*sizeBytes*/, hipMemcpyKind /*kind*/) {
  return stand_in::Driver::copy(), leave();
}

hipError_t hipMalloc3D(hipPitchedPtr* pitchedDevPtr, hipExtent extent) {
  *pitchedDevPtr = {nullptr, (extent.width + 255) / 256 * 256, extent.width, extent.height};
  return hipMalloc(&pitchedDevPtr->ptr, pitchedDevPtr->pitch * extent.height * extent.depth);
}
hipError_t hipIpcOpenMemHandle(void** devPtr, hipIpcMemHandle_t handle, unsigned /*flags*/) {
  return give(devPtr, stand_in::address_in(handle));
}
hipError_t hipStreamCreate(hipStream_t* stream) {
  return hsa_memory_allocate({12}, 4096, reinterpret_cast<void**>(stream)), leave();
}

// Each puts a new handle where its first argument points.
#define MAKES(name)                                 \
  hipError_t makes_##name(void** place) asm(#name); \
  hipError_t makes_##name(void** place) { return give(place, std::malloc(1)); }
MAKES(hipMemCreate)
MAKES(hipArrayCreate)
MAKES(hipArray3DCreate)
MAKES(hipMipmappedArrayCreate)
MAKES(hipMallocArray)
MAKES(hipMalloc3DArray)
MAKES(hipMallocMipmappedArray)

SUCCEED(hipMemMap, hipMemUnmap, hipMemRelease, hipMemRetainAllocationHandle, hipArrayDestroy, hipFreeArray,
        hipMipmappedArrayDestroy, hipFreeMipmappedArray, hipMemcpyHtoA, hipMemcpyAtoH, hipMemcpyToArray,
        hipMemcpyFromArray, hipMemcpy2DToArray, hipMemcpy2DFromArray, hipMemcpy3D, hipMemcpy_spt, hipMemcpyAsync_spt,
        hipMemcpy2D_spt, hipMemcpy3D_spt, hipMemcpyToSymbol, hipMemcpyFromSymbol_spt, hipMemcpyParam2D, hipDrvMemcpy3D)

#if HIP_VERSION_MAJOR >= 6
SUCCEED(hipGetDevicePropertiesR0600)
#endif
#if HIP_VERSION >= 60300000
SUCCEED(hipMemcpyDtoA, hipMemcpyAtoD, hipMemcpyAtoA, hipMemcpy2DArrayToArray, hipGraphAddMemFreeNode, hipMemcpy3DPeer,
        hipMemcpyBatchAsync, hipMemcpy3DBatchAsync)

hipError_t hipGraphAddMemAllocNode(hipGraphNode_t* /*pGraphNode*/, hipGraph_t /*graph*/,
                                   const hipGraphNode_t* /*pDependencies*/, size_t /*numDependencies*/,
                                   hipMemAllocNodeParams* pNodeParams) {
  return hipMalloc(&pNodeParams->dptr, pNodeParams->bytesize);
}
hipError_t hipGraphAddNode(hipGraphNode_t* /*pGraphNode*/, hipGraph_t /*graph*/,
                           const hipGraphNode_t* /*pDependencies*/, size_t /*numDependencies*/,
                           hipGraphNodeParams* nodeParams) {
  return nodeParams->type == hipGraphNodeTypeMemAlloc ? hipMalloc(&nodeParams->alloc.dptr, nodeParams->alloc.bytesize)
                                                      : leave();
}
#endif

hipError_t hipMemGetAddressRange(hipDeviceptr_t* pbase, size_t* psize, hipDeviceptr_t dptr) {
  std::tie(*pbase, *psize) = driver.range_of(dptr);
  return leave(*psize == 0 ? hipErrorNotFound : hipSuccess);
}
