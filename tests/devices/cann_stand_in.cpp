// libascendcl.
#include "cann.h"
#include "stand_in.h"

static stand_in::Driver driver;

static aclError give(void** place, void* block) { return (*place = block) == nullptr ? 207001 : 0; }

extern "C" {
aclError aclrtSetDevice(int32_t deviceId) { return (driver.device = deviceId), 0; }
aclError aclrtGetDevice(int32_t* deviceId) { return (*deviceId = driver.device), 0; }
aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* free, size_t* total) {
  return driver.read_memory(free, total), attr == ACL_HBM_MEM ? 0 : 1;
}
aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return give(devPtr, driver.allocate(size));
}
aclError aclrtMemAllocManaged(void** ptr, uint64_t size, uint32_t /*flag*/) {
  return aclrtMalloc(ptr, size, ACL_MEM_MALLOC_HUGE_FIRST);
}
aclError aclrtMallocHost(void** hostPtr, size_t size) { return give(hostPtr, stand_in::Driver::pin(size)); }
aclError aclrtFree(void* devPtr) { return driver.release(devPtr), 0; }
aclError aclrtResetDeviceForce(int32_t /*deviceId*/) { return driver.reset(), 0; }
aclError aclrtMemcpy(void* /*dst*/, size_t /*destMax*/, const void* /*src*/, size_t /*count*/,
                     aclrtMemcpyKind /*kind*/) {
  return stand_in::Driver::copy();
}

aclError aclrtGetMemUsageInfo(int32_t deviceId, aclrtMemUsageInfo* memUsageInfo, size_t inputNum, size_t* outputNum) {
  if (inputNum < 2) return 1;
  const uint64_t asked = stand_in::used_of(deviceId) - stand_in::kContext;
  memUsageInfo[0] = {"RUNTIME", stand_in::kContext, stand_in::kContext, {}};
  memUsageInfo[1] = {"APP", asked, asked, {}};
  return (*outputNum = 2), 0;
}
}
