// libcupti, which takes one subscriber.
#include <cupti.h>

#include <cstdlib>

extern "C" CUpti_CallbackFunc stand_in_listener;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback, void* /*userdata*/) {
  if (std::getenv("STAND_IN_CUPTI_FAILS") != nullptr) return CUPTI_ERROR_UNKNOWN;
  if (stand_in_listener != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return (stand_in_listener = callback), CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*subscriber*/) {
  return (stand_in_listener = nullptr), CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t /*enable*/, CUpti_SubscriberHandle /*subscriber*/,
                                CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*cbid*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, uint32_t cbid, const char** name) {
#define NAME(call) \
  if (cbid == CUPTI_DRIVER_TRACE_CBID_##call) return (*name = #call), CUPTI_SUCCESS
  NAME(cuMemAlloc_v2);
  NAME(cuMemAllocManaged);
  NAME(cuMemAllocHost_v2);
  NAME(cuMemFree_v2);
  NAME(cuMemcpyHtoD_v2);
  NAME(cuMemcpyDtoH_v2);
  return CUPTI_ERROR_INVALID_PARAMETER;
}
