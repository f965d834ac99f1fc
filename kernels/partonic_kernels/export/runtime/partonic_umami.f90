! Fortran bindings for a library built by `partonic export`; partonic_umami.h describes each call.
! Momenta are real(c_double) :: p(events, legs, 0:3). Strings end in c_null_char. Indices count from 0.
module partonic_umami
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: UMAMI_SUCCESS = 0, UMAMI_ERROR = 1, UMAMI_ERROR_UNSUPPORTED_INPUT = 3, &
    UMAMI_ERROR_UNSUPPORTED_OUTPUT = 4, UMAMI_ERROR_UNSUPPORTED_META = 6, UMAMI_ERROR_MISSING_INPUT = 7, &
    UMAMI_ERROR_UNKNOWN_PARAMETER = 8
  integer(c_int), parameter :: UMAMI_DEVICE_CPU = 0, UMAMI_DEVICE_CUDA = 1
  integer(c_int), parameter :: UMAMI_META_DEVICE = 0, UMAMI_META_PARTICLE_COUNT = 1, &
    UMAMI_META_DIAGRAM_COUNT = 2, UMAMI_META_HELICITY_COUNT = 3, UMAMI_META_COLOR_COUNT = 4, &
    UMAMI_META_MASSES = 5
  integer(c_int), parameter :: UMAMI_IN_MOMENTA = 0, UMAMI_IN_ALPHA_S = 1, UMAMI_IN_FLAVOR_INDEX = 2, &
    UMAMI_IN_RANDOM_COLOR = 3, UMAMI_IN_RANDOM_HELICITY = 4, UMAMI_IN_RANDOM_DIAGRAM = 5, &
    UMAMI_IN_HELICITY_INDEX = 6
  integer(c_int), parameter :: UMAMI_OUT_MATRIX_ELEMENT = 0, UMAMI_OUT_DIAGRAM_AMP2 = 1, &
    UMAMI_OUT_COLOR_INDEX = 2, UMAMI_OUT_HELICITY_INDEX = 3, UMAMI_OUT_DIAGRAM_INDEX = 4, &
    UMAMI_OUT_GPU_STREAM = 5

  interface
    integer(c_int) function umami_get_meta(key, result) bind(c)
      import
      integer(c_int), value :: key
      type(c_ptr), value :: result
    end function

    integer(c_int) function umami_initialize(handle, card) bind(c)
      import
      type(c_ptr), intent(out) :: handle
      character(kind=c_char), intent(in) :: card(*)
    end function

    integer(c_int) function umami_free(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function umami_set_parameter(handle, name, real_part, imaginary_part) bind(c)
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: real_part, imaginary_part
    end function

    integer(c_int) function umami_get_parameter(handle, name, real_part, imaginary_part) bind(c)
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: real_part, imaginary_part
    end function

    integer(c_int) function umami_matrix_element(handle, count, stride, offset, input_count, input_keys, &
                                                 inputs, output_count, output_keys, outputs) bind(c)
      import
      type(c_ptr), value :: handle
      integer(c_size_t), value :: count, stride, offset, input_count, output_count
      integer(c_int), intent(in) :: input_keys(*), output_keys(*)
      type(c_ptr), intent(in) :: inputs(*), outputs(*)
    end function
  end interface
end module
