! Three module arrays from one statement, and two local ones from another. It holds them until the file `go` is there.
module waves
  implicit none
  real(8), allocatable :: table(:), psi(:), hpsi(:)
contains
  subroutine set_up()
    allocate(table(5 * 2**20), psi(2**20), hpsi(2**20)) ! line: module arrays
    table = 1
    psi = 2
    hpsi = 3
  end subroutine
end module

subroutine solve()
  implicit none
  real(8), allocatable :: left(:), right(:)
  logical :: may_go
  integer :: waited_s
  allocate(left(2**19), right(2**19)) ! line: local arrays
  call random_number(left)
  call random_number(right)
  do waited_s = 1, 200
    inquire(file='go', exist=may_go)
    if (may_go) exit
    call sleep(1)
  end do
  print *, sum(left * right)
end subroutine

program arrays
  use waves
  implicit none
  call set_up()
  call solve()
  print *, sum(table) + sum(psi) + sum(hpsi)
end program
