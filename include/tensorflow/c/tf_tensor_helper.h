// TensorFlow's header of this name declares C++ internals. Only the C part exists here.
#ifndef TENSORFLOW_C_TF_TENSOR_HELPER_H_
#define TENSORFLOW_C_TF_TENSOR_HELPER_H_

#include "tensorflow/c/tf_tensor.h"

#endif  // TENSORFLOW_C_TF_TENSOR_HELPER_H_
