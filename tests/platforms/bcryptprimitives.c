// Rust's standard library takes random numbers from this DLL of Windows 10, which Wine 8.0 lacks.
// A newer Wine finds its own first.
#include <windows.h>

// RtlGenRandom is exported under this name.
BOOLEAN NTAPI SystemFunction036(PVOID bytes, ULONG length);

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T length) {
  return length <= MAXDWORD && SystemFunction036(bytes, (ULONG)length);
}
