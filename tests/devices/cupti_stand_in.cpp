// libcupti, which takes one subscriber.
#include <cupti.h>

#include <cstdlib>
#include <utility>

extern "C" CUpti_CallbackFunc stand_in_listener;
static thread_local CUptiResult last_error;

CUptiResult cuptiGetLastError() { return std::exchange(last_error, CUPTI_SUCCESS); }

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback, void* /*userdata*/) {
  if (std::getenv("STAND_IN_CUPTI_FAILS") != nullptr) return last_error = CUPTI_ERROR_UNKNOWN;
  if (stand_in_listener != nullptr) return last_error = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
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
#define NAME(call)                     \
  case CUPTI_DRIVER_TRACE_CBID_##call: \
    return (*name = #call), CUPTI_SUCCESS;
  switch (cbid) {
#include "cupti_names.inc"
  }
  return last_error = CUPTI_ERROR_INVALID_PARAMETER;
}
