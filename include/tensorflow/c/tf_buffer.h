// Buffers: blocks of bytes, most often serialized protobuf messages.
//
// Generated from ffi/src by `cargo xtask headers`. Do not edit.

#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include "tensorflow/c/c_api_macros.h"

// A block of bytes. `TF_DeleteBuffer` calls `data_deallocator` on it, unless that is NULL.
//
// A call that fills a buffer needs an empty one, as `TF_NewBuffer` returns it.
typedef struct TF_Buffer {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a new buffer with a copy of `proto_len` bytes, or NULL if there is no memory for them.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBufferFromString(const void *proto, size_t proto_len);

// Returns a new, empty buffer.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBuffer(void);

// Frees a buffer that this library returned, and its bytes. NULL is allowed.
TF_CAPI_EXPORT void TF_DeleteBuffer(struct TF_Buffer *buffer);

// Returns the buffer's fields. The bytes still belong to `buffer`.
TF_CAPI_EXPORT struct TF_Buffer TF_GetBuffer(struct TF_Buffer *buffer);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_TF_BUFFER_H_ */
