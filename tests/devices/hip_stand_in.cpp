// libamdhip64, against AMD's header.
#include <hip/hip_runtime_api.h>

#include "stand_in.h"

static stand_in::Driver driver;

static hipError_t give(void** place, void* block) {
  return (*place = block) == nullptr ? hipErrorOutOfMemory : hipSuccess;
}

hipError_t hipSetDevice(int deviceId) { return (driver.device = deviceId), hipSuccess; }
hipError_t hipGetDevice(int* deviceId) { return (*deviceId = driver.device), hipSuccess; }
hipError_t hipDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  return snprintf(pciBusId, len, "0000:%02X:00.0", 0xc1 + device), hipSuccess;
}
hipError_t hipMemGetInfo(size_t* free, size_t* total) { return driver.read_memory(free, total), hipSuccess; }
hipError_t hipMalloc(void** ptr, size_t size) { return give(ptr, driver.allocate(size)); }
hipError_t hipMallocManaged(void** dev_ptr, size_t size, unsigned /*flags*/) { return hipMalloc(dev_ptr, size); }
hipError_t hipHostMalloc(void** ptr, size_t size, unsigned /*flags*/) { return give(ptr, stand_in::Driver::pin(size)); }
hipError_t hipFree(void* ptr) { return driver.release(ptr), hipSuccess; }
hipError_t hipDeviceReset() { return driver.reset(), hipSuccess; }
hipError_t hipMemcpy(void* /*dst*/, const void* /*src*/, size_t /*sizeBytes*/, hipMemcpyKind /*kind*/) {
  return stand_in::Driver::copy(), hipSuccess;
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t* pbase, size_t* psize, hipDeviceptr_t dptr) {
  std::tie(*pbase, *psize) = driver.range_of(dptr);
  return *psize == 0 ? hipErrorNotFound : hipSuccess;
}
