// The calls of POSIX that the tests use and that Windows spells differently.
#ifndef FERROFLOW_TESTS_PORTABILITY_H_
#define FERROFLOW_TESTS_PORTABILITY_H_

#ifdef _WIN32
#include <direct.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define mkdir(path, mode) _mkdir(path)

static inline int setenv(const char *name, const char *value, int overwrite) {
  return overwrite || !getenv(name) ? _putenv_s(name, value) : 0;
}

static inline int unsetenv(const char *name) { return _putenv_s(name, ""); }
#endif

#endif  // FERROFLOW_TESTS_PORTABILITY_H_
