// Inline functions on TF_TString, which need no library. They have no way to report that malloc failed, and abort.
#ifndef TENSORFLOW_TSL_PLATFORM_CTSTRING_H_
#define TENSORFLOW_TSL_PLATFORM_CTSTRING_H_

#include <stdlib.h>
#include <string.h>

#include "tsl/platform/ctstring_internal.h"

// Makes `str` an empty string, without looking at what it held.
static inline void TF_TString_Init(TF_TString *str) { memset(str, 0, sizeof *str); }

static inline TF_TString_Type TF_TString_GetType(const TF_TString *str) {
  return (TF_TString_Type)(str->u.raw.raw[0] & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return str->u.smll.size >> 2;
  return (type == TF_TSTR_OFFSET ? str->u.offset.size : str->u.large.size) >> 2;
}

// Returns the length that `str` can reach without allocating, which is 0 if it does not own its bytes.
static inline size_t TF_TString_GetCapacity(const TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? str->u.large.cap : 0;
}

static inline const char *TF_TString_GetDataPointer(const TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return str->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char *)str + str->u.offset.offset;
  return type == TF_TSTR_LARGE ? str->u.large.ptr : str->u.view.ptr;
}

// Releases what `str` owns, and leaves it empty.
static inline void TF_TString_Dealloc(TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_LARGE) free(str->u.large.ptr);
  if (type == TF_TSTR_VIEW && str->u.view.owner_ref) str->u.view.owner_ref->unref(str->u.view.owner_ref);
  TF_TString_Init(str);
}

// Not for direct use. Sets the length of a string that owns enough room, terminates it, and returns its bytes.
static inline char *FF_TString_SetSize(TF_TString *str, size_t size) {
  char *data = str->u.smll.str;
  if (TF_TString_GetType(str) == TF_TSTR_LARGE) {
    str->u.large.size = size << 2 | TF_TSTR_LARGE;
    data = str->u.large.ptr;
  } else {
    str->u.smll.size = (uint8_t)(size << 2);
  }
  data[size] = '\0';
  return data;
}

// Not for direct use. Makes `str` own room for `capacity` bytes, and hold `size` bytes copied from `src`, which may
// be its own.
static inline void FF_TString_Rebuild(TF_TString *str, const char *src, size_t size, size_t capacity) {
  TF_TString fresh;
  char *data;
  TF_TString_Init(&fresh);
  if (capacity > TF_TString_SmallCapacity) {
    fresh.u.large.size = TF_TSTR_LARGE;
    fresh.u.large.cap = capacity | 15;
    fresh.u.large.ptr = capacity > SIZE_MAX >> 2 ? NULL : (char *)malloc(fresh.u.large.cap + 1);
    if (!fresh.u.large.ptr) abort();
  }
  data = FF_TString_SetSize(&fresh, size);
  if (size) memcpy(data, src, size);
  TF_TString_Dealloc(str);
  *str = fresh;
}

// Makes room for `new_cap` bytes, if that is more than fits in the element itself.
static inline void TF_TString_Reserve(TF_TString *str, size_t new_cap) {
  size_t size = TF_TString_GetSize(str);
  if (new_cap > TF_TString_SmallCapacity && new_cap > TF_TString_GetCapacity(str)) {
    FF_TString_Rebuild(str, TF_TString_GetDataPointer(str), size, new_cap > size ? new_cap : size);
  }
}

// Like TF_TString_Reserve, but at least doubles the room, so that appending takes linear time.
static inline void TF_TString_ReserveAmortized(TF_TString *str, size_t new_cap) {
  size_t capacity = TF_TString_GetCapacity(str);
  if (new_cap > capacity) TF_TString_Reserve(str, new_cap > 2 * capacity ? new_cap : 2 * capacity + 1);
}

// Changes the length, keeping the bytes that fit, and returns them for writing. Added bytes are unspecified.
static inline char *TF_TString_ResizeUninitialized(TF_TString *str, size_t new_size) {
  size_t size = TF_TString_GetSize(str);
  TF_TString_Type wanted = new_size > TF_TString_SmallCapacity ? TF_TSTR_LARGE : TF_TSTR_SMALL;
  if (TF_TString_GetType(str) != wanted || new_size > TF_TString_GetCapacity(str)) {
    FF_TString_Rebuild(str, TF_TString_GetDataPointer(str), size < new_size ? size : new_size, new_size);
  }
  return FF_TString_SetSize(str, new_size);
}

// Changes the length, filling added bytes with `c`, and returns the bytes for writing.
static inline char *TF_TString_Resize(TF_TString *str, size_t new_size, char c) {
  size_t size = TF_TString_GetSize(str);
  char *data = TF_TString_ResizeUninitialized(str, new_size);
  if (new_size > size) memset(data + size, c, new_size - size);
  return data;
}

// Returns the bytes for writing, after copying them if `str` does not own them.
static inline char *TF_TString_GetMutableDataPointer(TF_TString *str) {
  if (TF_TString_GetType(str) == TF_TSTR_LARGE) return str->u.large.ptr;
  return TF_TString_ResizeUninitialized(str, TF_TString_GetSize(str));
}

static inline void TF_TString_Copy(TF_TString *dst, const char *src, size_t size) {
  FF_TString_Rebuild(dst, src, size, size);
}

// Makes `dst` refer to `src` without copying it, and hold a reference on `owner_ref` unless that is NULL.
static inline void TF_TString_AssignViewWithOwner(TF_TString *dst, const char *src, size_t size,
                                                  TStringOwnerCApi *owner_ref) {
  if (owner_ref) owner_ref->ref(owner_ref);
  TF_TString_Dealloc(dst);
  dst->u.view.size = size << 2 | TF_TSTR_VIEW;
  dst->u.view.ptr = src;
  dst->u.view.owner_ref = owner_ref;
}

// Makes `dst` refer to `src`, which must outlive it.
static inline void TF_TString_AssignView(TF_TString *dst, const char *src, size_t size) {
  TF_TString_AssignViewWithOwner(dst, src, size, NULL);
}

// Appends `size` bytes, which must not be part of `dst`.
static inline void TF_TString_AppendN(TF_TString *dst, const char *src, size_t size) {
  size_t start = TF_TString_GetSize(dst);
  if (size == 0) return;
  TF_TString_ReserveAmortized(dst, start + size);
  memcpy(TF_TString_ResizeUninitialized(dst, start + size) + start, src, size);
}

static inline void TF_TString_Append(TF_TString *dst, const TF_TString *src) {
  TF_TString_AppendN(dst, TF_TString_GetDataPointer(src), TF_TString_GetSize(src));
}

// Copies the bytes that `src` owns, or refers to those that it does not.
static inline void TF_TString_Assign(TF_TString *dst, const TF_TString *src) {
  TF_TString_Type type = TF_TString_GetType(src);
  const char *data = TF_TString_GetDataPointer(src);
  size_t size = TF_TString_GetSize(src);
  if (dst == src) return;
  if (type == TF_TSTR_SMALL || type == TF_TSTR_LARGE) {
    TF_TString_Copy(dst, data, size);
  } else {
    TF_TString_AssignViewWithOwner(dst, data, size, type == TF_TSTR_VIEW ? src->u.view.owner_ref : NULL);
  }
}

// Like TF_TString_Assign, but takes a heap block from `src` instead of copying it, which leaves `src` empty.
static inline void TF_TString_Move(TF_TString *dst, TF_TString *src) {
  if (dst == src || TF_TString_GetType(src) != TF_TSTR_LARGE) {
    TF_TString_Assign(dst, src);
  } else {
    TF_TString_Dealloc(dst);
    *dst = *src;
    TF_TString_Init(src);
  }
}

#endif  // TENSORFLOW_TSL_PLATFORM_CTSTRING_H_
