/* `make wheel` includes this before every file, so that the wheel loads on glibc 2.17 wherever it
 * was built. Each function here has a newer version too, which the linker would otherwise choose.
 * If auditwheel names another, add it. */
#if defined(__x86_64__)
#define OLDEST(name) __asm__(".symver " #name ", " #name "@GLIBC_2.2.5");
#elif defined(__aarch64__)
#define OLDEST(name) __asm__(".symver " #name ", " #name "@GLIBC_2.17");
#else
#error "wheels are built for x86-64 and aarch64"
#endif

OLDEST(exp)
OLDEST(log)
OLDEST(pow)
OLDEST(powf)
OLDEST(pthread_attr_setstacksize)
OLDEST(pthread_create)
OLDEST(pthread_sigmask)

#undef OLDEST
