// libmemtrace-tool.so, which Kokkos and NVTX load as their tool. It is only a list of names: each is an indirect
// function, so that dlsym gives whatever the runtime says, be that its own function, another tool's, or none.

extern "C" {

[[gnu::weak, gnu::visibility("default")]] void* memtrace_tool_function(const char* name);

#define MEMTRACE_OFFER(name)                                                                                          \
  [[gnu::used]] static void (*find_##name())() {                                                                      \
    return memtrace_tool_function == nullptr ? nullptr : reinterpret_cast<void (*)()>(memtrace_tool_function(#name)); \
  }                                                                                                                   \
  [[gnu::visibility("default"), gnu::ifunc("find_" #name)]] void name();

MEMTRACE_OFFER(InitializeInjectionNvtx2)

MEMTRACE_OFFER(kokkosp_init_library)
MEMTRACE_OFFER(kokkosp_finalize_library)
MEMTRACE_OFFER(kokkosp_parse_args)
MEMTRACE_OFFER(kokkosp_print_help)
MEMTRACE_OFFER(kokkosp_request_tool_settings)
MEMTRACE_OFFER(kokkosp_provide_tool_programming_interface)
MEMTRACE_OFFER(kokkosp_declare_metadata)
MEMTRACE_OFFER(kokkosp_allocate_data)
MEMTRACE_OFFER(kokkosp_deallocate_data)
MEMTRACE_OFFER(kokkosp_push_profile_region)
MEMTRACE_OFFER(kokkosp_pop_profile_region)
MEMTRACE_OFFER(kokkosp_begin_parallel_for)
MEMTRACE_OFFER(kokkosp_end_parallel_for)
MEMTRACE_OFFER(kokkosp_begin_parallel_reduce)
MEMTRACE_OFFER(kokkosp_end_parallel_reduce)
MEMTRACE_OFFER(kokkosp_begin_parallel_scan)
MEMTRACE_OFFER(kokkosp_end_parallel_scan)
MEMTRACE_OFFER(kokkosp_begin_deep_copy)
MEMTRACE_OFFER(kokkosp_end_deep_copy)
MEMTRACE_OFFER(kokkosp_begin_fence)
MEMTRACE_OFFER(kokkosp_end_fence)
MEMTRACE_OFFER(kokkosp_create_profile_section)
MEMTRACE_OFFER(kokkosp_start_profile_section)
MEMTRACE_OFFER(kokkosp_stop_profile_section)
MEMTRACE_OFFER(kokkosp_destroy_profile_section)
MEMTRACE_OFFER(kokkosp_profile_event)
MEMTRACE_OFFER(kokkosp_dual_view_sync)
MEMTRACE_OFFER(kokkosp_dual_view_modify)
MEMTRACE_OFFER(kokkosp_declare_input_type)
MEMTRACE_OFFER(kokkosp_declare_output_type)
MEMTRACE_OFFER(kokkosp_declare_optimization_goal)
MEMTRACE_OFFER(kokkosp_request_values)
MEMTRACE_OFFER(kokkosp_begin_context)
MEMTRACE_OFFER(kokkosp_end_context)

}  // extern "C"
