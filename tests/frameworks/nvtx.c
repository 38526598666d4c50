// Each way in which NVTX names a nested range, through its real header.
#include <nvtx3/nvToolsExt.h>

#include "../programs/scenario.h"

static void keep(long mebibytes) { escape(malloc(mebibytes * MIB)); }

int main(void) {
  nvtxRangePushA("ascii");
  keep(1);
  nvtxRangePushW(L"wide");
  keep(2);
  nvtxRangePop();
  nvtxEventAttributes_t range = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = "described";
  nvtxRangePushEx(&range);
  keep(3);
  nvtxRangePop();
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  range.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  nvtxDomainRangePushEx(domain, &range);
  keep(4);
  nvtxDomainRangePop(domain);
  nvtxMarkA("a mark");
  nvtxRangeEnd(nvtxRangeStartA("not nested"));
  nvtxRangePop();
  nvtxRangePop();
  return 0;
}
