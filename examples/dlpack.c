// Takes an array from another library through DLPack, squares it, and hands the result back, all without a copy.
#include "tensorflow/c/eager/dlpack.h"

#include <stdio.h>
#include <stdlib.h>

// A real program includes <dlpack/dlpack.h> for these.
typedef struct {
  void *data;
  struct { int32_t device_type, device_id; } device;
  int32_t ndim;
  struct { uint8_t code, bits; uint16_t lanes; } dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} DLTensor;
typedef struct DLManagedTensor {
  DLTensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensor *);
} DLManagedTensor;
enum { kDLCPU = 1, kDLFloat = 2 };

static void report_release(DLManagedTensor *tensor) { printf("the array at %p is ours again\n", tensor->dl_tensor.data); }

int main(void) {
  TF_Status *status = TF_NewStatus();
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_Context *context = TFE_NewContext(options, status);

  float values[] = {1, 2, 3};
  DLManagedTensor lent = {{values, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){3}, NULL, 0}, NULL, report_release};
  TFE_TensorHandle *input = TFE_HandleFromDLPack(&lent, status, context), *output = NULL;

  TFE_Op *square = TFE_NewOp(context, "Square", status);
  TFE_OpAddInput(square, input, status);
  TFE_Execute(square, &output, &(int){1}, status);
  if (TF_GetCode(status) != TF_OK) {
    fprintf(stderr, "%s\n", TF_Message(status));
    return EXIT_FAILURE;
  }
  DLManagedTensor *result = TFE_HandleToDLPack(output, status);

  TFE_DeleteOp(square);
  TFE_DeleteTensorHandle(input);
  TFE_DeleteTensorHandle(output);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);

  // The export keeps the data alive by itself.
  const float *squares = result->dl_tensor.data;
  printf("%g %g %g\n", squares[0], squares[1], squares[2]);
  int is_right = squares[2] == 9;
  result->deleter(result);
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
