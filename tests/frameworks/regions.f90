program phases
  use memtrace
  implicit none
  real(8), allocatable, volatile :: field(:)
  character(len=20) :: name = "solve"
  call memtrace_region_push(name)
  call memtrace_region_push("fft")
  allocate(field(1000000))
  field = 1
  call memtrace_region_pop()
  call memtrace_region_push("")
  call memtrace_region_pop()
  deallocate(field)
  call memtrace_region_pop()
end program
