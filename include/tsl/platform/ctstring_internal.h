// The layout of TF_TString, the element of a string tensor. tsl/platform/ctstring.h has the functions.
//
// An element takes 24 bytes. The two low bits of its first byte tell its form, and each form keeps its length in its
// first field, shifted left by two. All zero bytes are an empty string.
#ifndef TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Ferroflow supports only little-endian machines"
#endif
#define TF_TSTRING_LITTLE_ENDIAN 1

typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,   // The bytes are in the element.
  TF_TSTR_LARGE = 1,   // The bytes are in a block from malloc, which the element owns.
  TF_TSTR_OFFSET = 2,  // The bytes are at a distance from the element, which therefore cannot be moved.
  TF_TSTR_VIEW = 3,    // The bytes are somebody else's.
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

// A reference count on the bytes of a view.
struct TStringOwnerCApi;
typedef void (*tstring_owner_ref_t)(struct TStringOwnerCApi *self);
typedef bool (*tstring_owner_unref_t)(struct TStringOwnerCApi *self);
typedef struct TStringOwnerCApi {
  tstring_owner_ref_t ref;
  tstring_owner_unref_t unref;
  void *obj;
} TStringOwnerCApi;

typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

typedef struct TF_TString_Large {
  size_t size;
  size_t cap;  // One less than the size of the block, which also holds a terminator.
  char *ptr;
} TF_TString_Large;

typedef struct TF_TString_Offset {
  uint32_t size;
  uint32_t offset;
  uint32_t count;
} TF_TString_Offset;

typedef struct TF_TString_View {
  size_t size;
  const char *ptr;
  TStringOwnerCApi *owner_ref;
} TF_TString_View;

typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

// Programs that include only this header expect the functions too.
#include "tsl/platform/ctstring.h"

#endif  // TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_
