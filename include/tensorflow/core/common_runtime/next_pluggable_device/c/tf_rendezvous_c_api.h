// The functions that `TF_GetRendezvous` gives a kernel, to send and receive tensors within a run.
#ifndef TENSORFLOW_CORE_COMMON_RUNTIME_NEXT_PLUGGABLE_DEVICE_C_TF_RENDEZVOUS_C_API_H_
#define TENSORFLOW_CORE_COMMON_RUNTIME_NEXT_PLUGGABLE_DEVICE_C_TF_RENDEZVOUS_C_API_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"

typedef struct TF_DeviceContext TF_DeviceContext;

typedef struct TFDevice_AllocatorAttributes {
  uint32_t value;
  int32_t scope_id;
} TFDevice_AllocatorAttributes;

// These concern other devices than the CPU, and are not read.
typedef struct TF_RendezvousArgsStruct {
  TF_DeviceContext *device_context;
  TFDevice_AllocatorAttributes alloc_attrs;
  struct TFE_CancellationManager *cancellation_manager;
} TF_RendezvousArgsStruct;

// "SENDER;INCARNATION;RECEIVER;NAME;FRAME:ITERATION", with two device names and a hexadecimal incarnation.
typedef struct TF_RendezvousParsedKey {
  char *full_key;
  uint32_t full_key_size;
} TF_RendezvousParsedKey;

// The tensor and the status stay the caller's. A dead value stands for a branch that was not taken.
typedef struct TF_RendezvousSend_Params {
  const TF_RendezvousParsedKey *key;
  const TF_RendezvousArgsStruct *args;
  TF_Tensor *tensor;
  bool is_dead;
  TF_Status *status;
} TF_RendezvousSend_Params;

// All of it is valid only during the callback. The tensor is NULL for a dead value, and on failure.
typedef struct TF_RendezvousDoneCallback_Params {
  void *context;
  const TF_Status *status;
  const TF_Tensor *tensor;
  bool is_dead;
} TF_RendezvousDoneCallback_Params;

typedef void (*TF_RendezvousDoneCallback_Function)(void *context, TF_RendezvousDoneCallback_Params *params);

// The callback is called once, from any thread, with this context.
typedef struct TF_RendezvousDoneCallbackImpl {
  void *context;
  TF_RendezvousDoneCallback_Function callback;
} TF_RendezvousDoneCallbackImpl;

typedef struct TF_RendezvousAsyncRecv_Params {
  void *context;
  const TF_RendezvousParsedKey *key;
  const TF_RendezvousArgsStruct *args;
  TF_RendezvousDoneCallbackImpl on_done;
} TF_RendezvousAsyncRecv_Params;

typedef void (*TF_RendezvousSend_Function)(void *rendezvous, TF_RendezvousSend_Params *params);
typedef void (*TF_RendezvousAsyncRecv_Function)(void *rendezvous, TF_RendezvousAsyncRecv_Params *params);
// Fails what the run's kernels send and receive through these functions, now and later, with this status.
typedef void (*TF_RendezvousStartAbort_Function)(void *rendezvous, const TF_Status *status);

typedef struct TF_RendezvousThunk {
  void *rendezvous;
  TF_RendezvousSend_Function send_func;
  TF_RendezvousAsyncRecv_Function async_recv_func;
  TF_RendezvousStartAbort_Function start_abort_func;
} TF_RendezvousThunk;

#endif  // TENSORFLOW_CORE_COMMON_RUNTIME_NEXT_PLUGGABLE_DEVICE_C_TF_RENDEZVOUS_C_API_H_
