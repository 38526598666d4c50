// libascendcl. A failure stays as its thread's last error until that is read. STAND_IN_QUERIES_FAIL is a chip that
// lacks some.
#include "cann.h"
#include "stand_in.h"

static stand_in::Driver driver;
static thread_local aclError last_error;
static thread_local bool has_context;

constexpr aclError kInvalid = 107000;
constexpr aclError kNoContext = 107002;

static aclError give(void** place, void* block) { return (*place = block) == nullptr ? last_error = 207001 : 0; }

static aclError begin_query() {
  if (!has_context) return last_error = kNoContext;
  return std::getenv("STAND_IN_QUERIES_FAIL") == nullptr ? 0 : last_error = kInvalid;
}

SUCCEED(aclrtMemcpyToSymbol, aclrtMemcpyFromSymbol, aclrtMemcpyBatch, aclrtMemcpyBatchAsyncV2)

extern "C" {
aclError aclrtGetLastError(aclrtLastErrLevel /*level*/) { return std::exchange(last_error, 0); }
aclError aclrtSetDevice(int32_t deviceId) { return (stand_in::device = deviceId), (has_context = true), 0; }
aclError aclrtGetDevice(int32_t* deviceId) { return (*deviceId = stand_in::device), has_context ? 0 : kNoContext; }
aclError aclrtGetCurrentContext(void** context) {
  return (*context = reinterpret_cast<void*>(stand_in::device + 0x1000L)), has_context ? 0 : kNoContext;
}
aclError aclrtSetCurrentContext(void* context) {
  return aclrtSetDevice(static_cast<int32_t>(reinterpret_cast<intptr_t>(context) - 0x1000));
}
aclError aclrtPointerGetAttributes(const void* /*ptr*/, aclrtPtrAttributes* /*attributes*/) {
  return last_error = kInvalid;
}
aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* free, size_t* total) {
  return stand_in::Driver::read_memory(free, total), attr == ACL_HBM_MEM ? begin_query() : 1;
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
  if (begin_query() != 0 || inputNum < 2) return 1;
  const uint64_t asked = stand_in::used_of(deviceId) - stand_in::kContext;
  memUsageInfo[0] = {"RUNTIME", stand_in::kContext, stand_in::kContext, {}};
  memUsageInfo[1] = {"APP", asked, asked, {}};
  return (*outputNum = 2), 0;
}
}
