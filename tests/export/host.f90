! Reads events from standard input, and prints each one's matrix element, helicity and colour flow.
program host
  use partonic_umami
  implicit none
  type(c_ptr) :: handle
  character(len=4096) :: card
  integer(c_size_t) :: n
  integer(c_int), target :: legs
  real(c_double), allocatable, target :: p(:, :, :), alpha_s(:), u(:), v(:), me2(:)
  integer(c_int), allocatable, target :: helicity(:), colour(:)
  integer :: i, leg

  call get_command_argument(1, card)
  if (umami_initialize(handle, trim(card)//c_null_char) /= UMAMI_SUCCESS) error stop
  if (umami_get_meta(UMAMI_META_PARTICLE_COUNT, c_loc(legs)) /= UMAMI_SUCCESS) error stop
  read *, n
  allocate (p(n, legs, 0:3), alpha_s(n), u(n), v(n), me2(n), helicity(n), colour(n))
  read *, (alpha_s(i), u(i), v(i), (p(i, leg, :), leg=1, legs), i=1, int(n))
  if (umami_matrix_element(handle, n, n, 0_c_size_t, &
      4_c_size_t, [UMAMI_IN_MOMENTA, UMAMI_IN_ALPHA_S, UMAMI_IN_RANDOM_HELICITY, UMAMI_IN_RANDOM_COLOR], &
      [c_loc(p), c_loc(alpha_s), c_loc(u), c_loc(v)], &
      3_c_size_t, [UMAMI_OUT_MATRIX_ELEMENT, UMAMI_OUT_HELICITY_INDEX, UMAMI_OUT_COLOR_INDEX], &
      [c_loc(me2), c_loc(helicity), c_loc(colour)]) /= UMAMI_SUCCESS) error stop
  print '(es26.17e3, 2i6)', (me2(i), helicity(i), colour(i), i=1, int(n))
  if (umami_free(handle) /= UMAMI_SUCCESS) error stop
end program
