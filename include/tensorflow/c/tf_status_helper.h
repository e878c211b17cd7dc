// TensorFlow's header of this name declares C++ internals. Only the C part exists here.
#ifndef TENSORFLOW_C_TF_STATUS_HELPER_H_
#define TENSORFLOW_C_TF_STATUS_HELPER_H_

#include "tensorflow/c/tf_status.h"

#endif  // TENSORFLOW_C_TF_STATUS_HELPER_H_
