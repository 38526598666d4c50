program refused
  implicit none
  real(8), allocatable :: field(:)
  allocate(field(200000000))  ! line: field
  field = command_argument_count()
  print *, sum(field)
end program
