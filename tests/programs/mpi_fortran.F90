! Built once for each of MPI's Fortran interfaces.
module grid
  implicit none
contains
  subroutine relax(n)
    integer, intent(in) :: n
    real(8), pointer, volatile :: row(:)
    !$omp parallel num_threads(2) private(row)
    allocate(row(n))  ! line: relax
    row = 1
    !$omp end parallel
  end subroutine
end module

subroutine legacy(n)
  implicit none
  integer, intent(in) :: n
  real(8), pointer, volatile :: work(:)
  allocate(work(n))
  work = 2
end subroutine

program heat
  use grid
#if defined(USE_F08)
  use mpi_f08
#elif defined(USE_MODULE)
  use mpi
#endif
  implicit none
#if defined(USE_HEADER)
  include 'mpif.h'
#endif
  integer :: error
  real(8), pointer, volatile :: field(:)
  call MPI_Init(error)
  allocate(field(3000))
  call relax(100000)
  call legacy(5000)
  call MPI_Finalize(error)
end program
