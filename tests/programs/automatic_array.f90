! Usage: automatic_array (main | openmp | module). `smooth` needs 32 MiB of stack, and `field` is 64 MiB.
module fields
  real(8) :: field(1024, 8192)
end module

program automatic_array
  use fields
  use omp_lib
  character(16) :: scenario
  call get_command_argument(1, scenario)
  if (scenario == 'module') then
    call random_number(field)
    call sleep(1)
    print *, sum(field)
  else
    !$omp parallel num_threads(2)
    if (omp_get_thread_num() == merge(0, 1, scenario == 'main')) call smooth(2047 + command_argument_count())
    !$omp end parallel
  end if
contains
  subroutine smooth(n)
    integer, intent(in) :: n
    real(8) :: work(n, n)
    call random_number(work)
    print *, sum(work)
  end subroutine
end program
