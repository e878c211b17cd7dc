// Stands in for libcuda and libnvrtc, so that the CUDA path can be tested without a GPU. Each kernel must first pass
// NVIDIA's own compiler, and is then compiled by g++ and run on the CPU, with a coroutine for each thread.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace {

enum { kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kCompilation = 6, kInvalidContext = 201, kLaunchFailed = 719 };
constexpr size_t kMemory = 1 << 30, kPage = 4096, kShared = 48 << 10, kThreads = 256, kStack = 64 << 10;

struct Program {
  std::string source, log, image;
};

struct Index {
  unsigned x, y, z;
};

struct Function {
  void (*entry)(void **);
  Index *thread, *block, *grid;
  void (**sync)();
  unsigned char *shared;
};

std::mutex lock;
std::map<char *, size_t> blocks;
size_t used;
thread_local int contexts_pushed;

// The launch that holds the lock.
ucontext_t scheduler, threads[kThreads];
Function *running;
void **arguments;
bool has_waited;

void run_thread() { running->entry(arguments); }

void wait_for_others() {
  has_waited = true;
  swapcontext(&threads[running->thread->x], &scheduler);
}

void prepare(unsigned thread) {
  static char stacks[kThreads][kStack];
  getcontext(&threads[thread]);
  threads[thread].uc_stack = {stacks[thread], 0, kStack};
  threads[thread].uc_link = &scheduler;
  makecontext(&threads[thread], run_thread, 0);
}

void resume(unsigned thread) {
  running->thread->x = thread;
  swapcontext(&scheduler, &threads[thread]);
}

void run_block() {
  for (unsigned thread = 0; thread < kThreads; thread++) prepare(thread);
  do {
    has_waited = false;
    // The last thread goes first, so that a missing barrier shows.
    for (unsigned thread = kThreads; thread--;) resume(thread);
  } while (has_waited);
}

bool is_device_range(char *start, size_t bytes) {
  auto after = blocks.upper_bound(start);
  return after != blocks.begin() && start + bytes <= std::prev(after)->first + std::prev(after)->second;
}

int copy(char *device, void *to, const void *from, size_t bytes) {
  std::lock_guard guard(lock);
  if (!contexts_pushed) return kInvalidContext;
  if (!is_device_range(device, bytes)) return kInvalidValue;
  memcpy(to, from, bytes);
  return kSuccess;
}

bool passes_nvrtc(Program *program, int count, const char *const *options) {
  static void *nvrtc = dlopen(getenv("TEST_NVRTC"), RTLD_NOW | RTLD_DEEPBIND);
  auto call = [](const char *name, auto... values) { return ((int (*)(decltype(values)...))dlsym(nvrtc, name))(values...); };
  void *own;
  size_t size;
  call("nvrtcCreateProgram", &own, program->source.c_str(), nullptr, 0, nullptr, nullptr);
  bool passes = call("nvrtcCompileProgram", own, count, options) == kSuccess;
  call("nvrtcGetProgramLogSize", own, &size);
  program->log.resize(size);
  call("nvrtcGetProgramLog", own, program->log.data());
  call("nvrtcDestroyProgram", &own);
  return passes;
}

}  // namespace

extern "C" {

int nvrtcVersion(int *major, int *minor) { return *major = 12, *minor = 6, kSuccess; }
int nvrtcCreateProgram(Program **program, const char *source) { return *program = new Program{source, "", ""}, kSuccess; }
int nvrtcDestroyProgram(Program **program) { return delete *program, kSuccess; }
int nvrtcGetProgramLogSize(Program *program, size_t *size) { return *size = program->log.size(), kSuccess; }
int nvrtcGetProgramLog(Program *program, char *log) { return program->log.copy(log, std::string::npos), kSuccess; }
int nvrtcGetCUBINSize(Program *program, size_t *size) { return *size = program->image.size() + 1, kSuccess; }
int nvrtcGetCUBIN(Program *program, char *image) { return strcpy(image, program->image.c_str()), kSuccess; }

// The image is the path of a shared library.
int nvrtcCompileProgram(Program *program, int count, const char *const *options) {
  if (!passes_nvrtc(program, count, options)) return kCompilation;
  std::string stem = std::string(getenv("TEST_TMPDIR")) + "/kernel-XXXXXX", name, line;
  close(mkstemp(stem.data()));
  std::istringstream lines(program->source), after(program->source.substr(program->source.find("__launch_bounds__")));
  std::getline(after, name, ')');
  after >> name;
  std::ofstream file(stem);
  while (std::getline(lines, line)) file << (line.rfind("#include", 0) ? line : "") << "\n";
  file << "extern \"C\" void entry(void **arguments) { call(" << name << ", arguments); }" << std::endl;
  program->image = stem + ".so";
  const char *words[] = {"g++", "-xc++", "-std=c++17", "-O1", "-w", "-fno-strict-aliasing", "-shared", "-fPIC", "-include",
                         getenv("TEST_MOCK_HEADER"), stem.c_str(), "-o", program->image.c_str(), nullptr};
  int compiler, outcome = 1;
  if (!posix_spawnp(&compiler, words[0], nullptr, nullptr, (char **)words, environ)) waitpid(compiler, &outcome, 0);
  return outcome ? kCompilation : kSuccess;
}

int cuInit(unsigned) { return kSuccess; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, kSuccess; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Mock GPU"), kSuccess; }
int cuDeviceTotalMem_v2(size_t *bytes, int) { return *bytes = kMemory, kSuccess; }
int cuDevicePrimaryCtxRetain(void **context, int) { return *context = &lock, kSuccess; }
int cuCtxPushCurrent_v2(void *) { return contexts_pushed++, kSuccess; }
int cuCtxPopCurrent_v2(void **) { return contexts_pushed-- ? kSuccess : kInvalidContext; }
int cuStreamCreate(void **stream, unsigned) { return *stream = &lock, contexts_pushed ? kSuccess : kInvalidContext; }
int cuStreamSynchronize(void *) { return contexts_pushed ? kSuccess : kInvalidContext; }
int cuMemHostGetFlags(unsigned *, void *) { return kInvalidValue; }
int cuMemcpyHtoDAsync_v2(char *to, const void *from, size_t bytes, void *) { return copy(to, to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void *to, char *from, size_t bytes, void *) { return copy(from, to, from, bytes); }

int cuDeviceGetCount(int *count) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  return *count = !visible || *visible == '0', kSuccess;
}

// Compute capability 8.0.
int cuDeviceGetAttribute(int *value, int attribute, int) { return *value = attribute == 75 ? 8 : 0, kSuccess; }

// A block is full of NaN, and ends at a page that cannot be touched.
int cuMemAlloc_v2(char **start, size_t bytes) {
  std::lock_guard guard(lock);
  if (!contexts_pushed) return kInvalidContext;
  if (used + bytes > kMemory) return kOutOfMemory;
  size_t rounded = (bytes + kPage - 1) / kPage * kPage;
  char *pages = (char *)mmap(nullptr, rounded + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + rounded, kPage, PROT_NONE);
  *start = (char *)memset(pages + rounded - bytes, 0xff, bytes);
  return used += blocks[*start] = bytes, kSuccess;
}

int cuMemFree_v2(char *start) {
  std::lock_guard guard(lock);
  size_t bytes = blocks.at(start), before = (uintptr_t)start % kPage;
  munmap(start - before, before + bytes + kPage);
  return used -= bytes, blocks.erase(start), kSuccess;
}

int cuModuleLoadData(void **module, const char *path) { return (*module = dlopen(path, RTLD_NOW)) ? kSuccess : kInvalidValue; }

int cuModuleGetFunction(Function **function, void *module, const char *name) {
  auto find = [&](const char *symbol) { return dlsym(module, symbol); };
  *function = new Function{(void (*)(void **))find("entry"), (Index *)find("threadIdx"), (Index *)find("blockIdx"),
                           (Index *)find("gridDim"), (void (**)())find("__syncthreads"), (unsigned char *)find("dynamic_shared_mem")};
  return find(name) ? kSuccess : kInvalidValue;
}

int cuLaunchKernel(Function *function, unsigned cubes, unsigned y, unsigned z, unsigned count, unsigned, unsigned,
                   unsigned shared_bytes, void *, void **values, void **) {
  std::lock_guard guard(lock);
  if (!contexts_pushed) return kInvalidContext;
  if (count != kThreads || y * z != 1 || shared_bytes > kShared) return kInvalidValue;
  running = function, arguments = values, *function->grid = {cubes, 1, 1}, *function->sync = wait_for_others;
  memset(function->shared, 0xff, kShared);
  for (unsigned cube = 0; cube < cubes; cube++) {
    function->block->x = cube;
    if (shared_bytes) run_block();
    for (unsigned thread = 0; !shared_bytes && thread < kThreads; thread++) function->thread->x = thread, run_thread();
  }
  for (size_t at = shared_bytes; at < kShared; at++) {
    if (function->shared[at] != 0xff) return kLaunchFailed;
  }
  return kSuccess;
}

}  // extern "C"
