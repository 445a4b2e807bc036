/* The one call of bcryptprimitives.dll that Rust's library makes. Wine 8.0 lacks it,
 * and without it neither safetensors nor tokenizers would import. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T count) {
    return RtlGenRandom(bytes, count);
}
