! Lists a SavedModel's signatures, and runs one by name, from Fortran.
!
! gfortran signatures.f90 $(pkg-config --libs tensorflow)

! The part of ferroflow.h and of TensorFlow's C API that the program uses.
module ferroflow
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: TF_FLOAT = 1

  type, bind(c) :: FF_TensorInfo
    type(c_ptr) :: key, name
    integer(c_int) :: dtype, num_dims
    type(c_ptr) :: dims
  end type

  type, bind(c) :: FF_Signature
    type(c_ptr) :: name, inputs, outputs
    integer(c_int) :: num_inputs, num_outputs
  end type

  ! Each has an interface of its own: with a shared abstract one, gfortran 12 forgets `value` from the second call on.
  interface
    subroutine TF_DeleteStatus(status) bind(c, name='TF_DeleteStatus')
      import
      type(c_ptr), value :: status
    end subroutine
    subroutine TF_DeleteTensor(tensor) bind(c, name='TF_DeleteTensor')
      import
      type(c_ptr), value :: tensor
    end subroutine
    subroutine FF_DeleteModel(model) bind(c, name='FF_DeleteModel')
      import
      type(c_ptr), value :: model
    end subroutine
    type(c_ptr) function TF_Message(status) bind(c, name='TF_Message')
      import
      type(c_ptr), value :: status
    end function
    type(c_ptr) function TF_TensorData(tensor) bind(c, name='TF_TensorData')
      import
      type(c_ptr), value :: tensor
    end function
    integer(c_int) function TF_GetCode(status) bind(c, name='TF_GetCode')
      import
      type(c_ptr), value :: status
    end function
    integer(c_int) function FF_ModelNumSignatures(model) bind(c, name='FF_ModelNumSignatures')
      import
      type(c_ptr), value :: model
    end function
    type(c_ptr) function TF_NewStatus() bind(c, name='TF_NewStatus')
      import
    end function
    type(c_ptr) function TF_AllocateTensor(dtype, dims, num_dims, length) bind(c, name='TF_AllocateTensor')
      import
      integer(c_int), value :: dtype, num_dims
      integer(c_int64_t), intent(in) :: dims(*)
      integer(c_size_t), value :: length
    end function
    type(c_ptr) function FF_LoadModel(folder, tags, options, status) bind(c, name='FF_LoadModel')
      import
      character(kind=c_char), intent(in) :: folder(*), tags(*)
      type(c_ptr), value :: options, status
    end function
    type(c_ptr) function FF_ModelSignature(model, index) bind(c, name='FF_ModelSignature')
      import
      type(c_ptr), value :: model
      integer(c_int), value :: index
    end function
    subroutine FF_ModelRun(model, signature, input_keys, input_values, num_inputs, &
                           output_keys, output_values, num_outputs, status) bind(c, name='FF_ModelRun')
      import
      type(c_ptr), value :: model, status
      character(kind=c_char), intent(in) :: signature(*)
      type(c_ptr), intent(in) :: input_keys(*), input_values(*), output_keys(*)
      type(c_ptr), intent(out) :: output_values(*)
      integer(c_int), value :: num_inputs, num_outputs
    end subroutine
    integer(c_size_t) function strlen(string) bind(c)
      import
      type(c_ptr), value :: string
    end function
  end interface

contains

  function text(string)
    type(c_ptr), intent(in) :: string
    character(:), allocatable :: text
    character(kind=c_char), pointer :: characters(:)
    call c_f_pointer(string, characters, [strlen(string)])
    text = transfer(characters, repeat(' ', size(characters)))
  end function

  subroutine check(status)
    type(c_ptr), intent(in) :: status
    if (TF_GetCode(status) /= 0) error stop text(TF_Message(status))
  end subroutine
end module

program signatures
  use ferroflow
  implicit none
  character(len=*, kind=c_char), parameter :: folder = 'examples/digits/model'
  character(len=16, kind=c_char), target :: input_key = 'images' // c_null_char, output_key = 'output_0' // c_null_char
  type(c_ptr) :: status, model, inputs(1), outputs(1)
  type(FF_Signature), pointer :: signature
  real(c_float), pointer :: image(:, :), scores(:)
  integer :: i, digit

  status = TF_NewStatus()
  model = FF_LoadModel(folder // c_null_char, 'serve' // c_null_char, c_null_ptr, status)
  call check(status)
  do i = 0, FF_ModelNumSignatures(model) - 1
    call c_f_pointer(FF_ModelSignature(model, i), signature)
    print '(a)', text(signature%name)
    call describe('input', signature%inputs, signature%num_inputs)
    call describe('output', signature%outputs, signature%num_outputs)
  end do

  ! A tensor is in row-major order, so Fortran sees its axes reversed: image(column, row).
  inputs(1) = TF_AllocateTensor(TF_FLOAT, [integer(c_int64_t) :: 1, 8, 8, 1], 4, 64 * c_sizeof(0.0_c_float))
  call c_f_pointer(TF_TensorData(inputs(1)), image, [8, 8])
  image = 0
  image(4:5, :) = 16
  call FF_ModelRun(model, 'serving_default' // c_null_char, [c_loc(input_key)], inputs, 1, &
                   [c_loc(output_key)], outputs, 1, status)
  call check(status)
  call c_f_pointer(TF_TensorData(outputs(1)), scores, [10])
  digit = maxloc(scores, dim=1) - 1
  print '(a, i0)', 'A vertical bar is a ', digit

  call TF_DeleteTensor(outputs(1))
  call TF_DeleteTensor(inputs(1))
  call FF_DeleteModel(model)
  call TF_DeleteStatus(status)
  if (digit /= 1) error stop

contains

  subroutine describe(role, first, count)
    character(*), intent(in) :: role
    type(c_ptr), intent(in) :: first
    integer(c_int), intent(in) :: count
    type(FF_TensorInfo), pointer :: tensors(:)
    integer(c_int64_t), pointer :: dims(:)
    integer :: j
    call c_f_pointer(first, tensors, [count])
    do j = 1, count
      call c_f_pointer(tensors(j)%dims, dims, [max(tensors(j)%num_dims, 0)])
      print '(2x, a, 1x, a, ": dtype ", i0, ", shape", *(1x, i0))', role, text(tensors(j)%key), tensors(j)%dtype, dims
    end do
  end subroutine
end program
