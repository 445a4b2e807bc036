/* Windows 10 and later, with the Universal C Runtime, which Python uses too. */
#include "System.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <windows.h>

/* MinGW's headers lack it. */
_CRTIMP _invalid_parameter_handler
    _set_thread_local_invalid_parameter_handler(_invalid_parameter_handler);

enum { LONGEST_PATH = 32768 };

void lock_mutex(Mutex* mutex) {
    AcquireSRWLockExclusive((SRWLOCK*) mutex);
}

void unlock_mutex(Mutex* mutex) {
    ReleaseSRWLockExclusive((SRWLOCK*) mutex);
}

void await_condition(Condition* condition, Mutex* mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE*) condition, (SRWLOCK*) mutex, INFINITE, 0);
}

void wake_all(Condition* condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE*) condition);
}

/* 64-bit Windows has one calling convention, and nobody reads the thread's result. */
bool start_thread(void* (*run)(void*), void* argument) {
    const LPTHREAD_START_ROUTINE start = (LPTHREAD_START_ROUTINE) (void (*)(void)) run;
    const HANDLE thread = CreateThread(NULL, THREAD_STACK_BYTES, start, argument,
                                       STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread) CloseHandle(thread);
    return thread;
}

void yield_core(void) {
    SwitchToThread();
}

void around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void) before, (void) in_parent, (void) in_child;
}

double monotonic_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double) ticks.QuadPart / per_second.QuadPart;
}

/* A process whose threads span several groups of 64 CPUs has an empty mask. */
int usable_cpus(void) {
    DWORD_PTR allowed = 0, all;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    if (allowed) return __builtin_popcountll(allowed);
    return max(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

bool request_amx(void) {
    return false;
}

bool has_arm_dot_product(void) {
    return false;
}

/* Windows gives large pages only to a privileged process. */
void prefer_huge_pages(void* start, int64_t bytes) {
    (void) start, (void) bytes;
}

static int fail_with(int number) {
    errno = number;
    return -1;
}

int open_for_reading(const char* path) {
    wchar_t wide[LONGEST_PATH];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, LONGEST_PATH))
        return fail_with(GetLastError() == ERROR_INSUFFICIENT_BUFFER ? ENAMETOOLONG : EILSEQ);
    const DWORD kind = GetFileAttributesW(wide);
    if (kind != INVALID_FILE_ATTRIBUTES && kind & FILE_ATTRIBUTE_DIRECTORY)
        return fail_with(EISDIR);
    return _wopen(wide, _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

void close_descriptor(int descriptor) {
    _close(descriptor);
}

static void carry_on(const wchar_t* expression, const wchar_t* function, const wchar_t* file,
                     unsigned line, uintptr_t reserved) {
    (void) expression, (void) function, (void) file, (void) line, (void) reserved;
}

/* By default the runtime ends a process that names a descriptor which is not open. */
static HANDLE handle_of(int descriptor) {
    const _invalid_parameter_handler before = _set_thread_local_invalid_parameter_handler(carry_on);
    const HANDLE file = (HANDLE) _get_osfhandle(descriptor);
    _set_thread_local_invalid_parameter_handler(before);
    return file;
}

/* Even a read at an offset moves the position, so readers take turns to put it back. */
int read_at(int descriptor, void* target, int count, int64_t offset) {
    static Mutex turn = NEW_MUTEX;
    const HANDLE file = handle_of(descriptor);
    if (file == INVALID_HANDLE_VALUE) return fail_with(EBADF);
    if (GetFileType(file) != FILE_TYPE_DISK) return fail_with(ESPIPE);
    OVERLAPPED place = {.Offset = offset, .OffsetHigh = offset >> 32};
    LARGE_INTEGER position = {0};
    DWORD got = 0;
    lock_mutex(&turn);
    SetFilePointerEx(file, position, &position, FILE_CURRENT);
    const bool is_read =
        ReadFile(file, target, count, &got, &place) || GetLastError() == ERROR_HANDLE_EOF;
    SetFilePointerEx(file, position, NULL, FILE_BEGIN);
    unlock_mutex(&turn);
    return is_read ? (int) got : fail_with(EIO);
}
#endif
