! The calls of memtrace.h, for Fortran. Compile this file with your program; there is no library to link
! (before glibc 2.34, add -ldl). Without memtrace the calls do nothing.
module memtrace
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: memtrace_mark, memtrace_pause, memtrace_resume
  public :: memtrace_region_push, memtrace_region_pop
  public :: memtrace_pool_alloc, memtrace_pool_free, memtrace_pool_reset

  interface
    function dlsym(handle, name) bind(c)
      import :: c_ptr, c_char, c_funptr
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr) :: dlsym
    end function
  end interface

  abstract interface
    subroutine entry_point(what, pointer, size) bind(c)
      import :: c_int, c_ptr, c_size_t
      integer(c_int), value :: what
      type(c_ptr), value :: pointer
      integer(c_size_t), value :: size
    end subroutine
  end interface

  type(c_funptr), save :: found = c_null_funptr
  integer, save :: misses = 0

contains

  ! memtrace may attach at any time, so its absence is not remembered for good: only for `retry_after` calls.
  subroutine memtrace_dispatch(what, pointer, size, retry_after)
    integer, intent(in) :: what, retry_after
    type(c_ptr), intent(in) :: pointer
    integer(c_size_t), intent(in) :: size
    procedure(entry_point), pointer :: runtime
    if (.not. c_associated(found)) then
      if (mod(misses, retry_after) == 0) found = dlsym(c_null_ptr, "memtrace_call" // c_null_char)
      misses = mod(misses + 1, 4096)
      if (.not. c_associated(found)) return
    end if
    call c_f_procpointer(found, runtime)
    call runtime(int(what, c_int), pointer, size)
  end subroutine

  subroutine memtrace_mark(name)
    character(*), intent(in) :: name
    character(kind=c_char, len=116), target :: text
    text = name(1:min(len_trim(name), len(text) - 1))
    text(len_trim(text) + 1:) = c_null_char
    call memtrace_dispatch(1, c_loc(text), 0_c_size_t, 1)
  end subroutine

  subroutine memtrace_pause()
    call memtrace_dispatch(2, c_null_ptr, 0_c_size_t, 1)
  end subroutine

  subroutine memtrace_resume()
    call memtrace_dispatch(3, c_null_ptr, 0_c_size_t, 1)
  end subroutine

  subroutine memtrace_region_push(name)
    character(*), intent(in), target :: name
    type(c_ptr) :: text
    text = c_null_ptr
    if (len_trim(name) > 0) text = c_loc(name(1:1))
    call memtrace_dispatch(7, text, int(len_trim(name), c_size_t), 4096)
  end subroutine

  subroutine memtrace_region_pop()
    call memtrace_dispatch(8, c_null_ptr, 0_c_size_t, 4096)
  end subroutine

  subroutine memtrace_pool_alloc(block, size)
    type(c_ptr), intent(in) :: block
    integer(c_size_t), intent(in) :: size
    call memtrace_dispatch(4, block, size, 4096)
  end subroutine

  subroutine memtrace_pool_free(block)
    type(c_ptr), intent(in) :: block
    call memtrace_dispatch(5, block, 0_c_size_t, 4096)
  end subroutine

  subroutine memtrace_pool_reset(start, size)
    type(c_ptr), intent(in) :: start
    integer(c_size_t), intent(in) :: size
    call memtrace_dispatch(6, start, size, 4096)
  end subroutine

end module
