! Marks and MPI objects from Fortran.
program annotated
  use mpi_f08
  use memtrace
  implicit none
  real(8), pointer :: field(:)
  type(MPI_Comm) :: comm
  type(MPI_Request) :: request
  integer :: i

  call MPI_Init()
  call memtrace_mark("before")
  allocate(field(1000000))  ! line: field
  field = 1
  call memtrace_mark("after")
  do i = 1, 30
    call MPI_Comm_dup(MPI_COMM_WORLD, comm)  ! line: dup
    if (i > 10) call MPI_Comm_free(comm)
    call MPI_Ibarrier(MPI_COMM_WORLD, request)
    if (i > 3) call MPI_Wait(request, MPI_STATUS_IGNORE)
  end do
  call MPI_Finalize()
end program
