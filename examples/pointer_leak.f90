! Each OpenMP thread allocates a work array through a pointer. Unlike an allocatable, it is not freed on return.
module grid
  implicit none
contains
  subroutine relax(total)
    real(8), intent(inout) :: total
    real(8), pointer :: work(:)
    !$omp parallel private(work) reduction(+:total) num_threads(2)
    allocate(work(4096))  ! the leak
    work = 1
    total = total + sum(work)
    !$omp end parallel
  end subroutine
end module

program pointer_leak
  use mpi_f08
  use grid
  implicit none
  interface
    subroutine usleep(microseconds) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  integer :: step, provided
  real(8) :: total = 0

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  do step = 1, 250
    call relax(total)
    call usleep(20000)
  end do
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
