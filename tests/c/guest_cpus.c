// How many workers there are, where they run and how they wait.
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "eager.h"
#include "guest.h"

// The CPUs that the test started with.
static cpu_set_t all;
static FF_Model *model;

// Pins the calling thread to the CPU at position `rank` in `all`.
static void pin_this_thread(int rank) {
  cpu_set_t one;
  CPU_ZERO(&one);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, &all)) continue;
    if (rank == 0) CPU_SET(cpu, &one);
    rank--;
  }
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

// Counts the threads that have this mask.
static int threads_on(const cpu_set_t *expected) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) {
    cpu_set_t mask;
    int id = atoi(task->d_name);
    if (id <= 0 || sched_getaffinity(id, sizeof mask, &mask) != 0) continue;
    if (CPU_EQUAL(&mask, expected)) count++;
  }
  closedir(tasks);
  return count;
}

// A thread sets its own mask once it runs.
static void await_threads_on(const cpu_set_t *expected, int count) {
  for (int i = 0; i < 10000 && threads_on(expected) != count; i++) usleep(1000);
  CHECK_EQ(threads_on(expected), count);
}

static long threads_of_a_run(int asked) {
  model = load_digits(DIGITS, asked);
  classify_bars(model, 50);
  return process_figure("Threads:");
}

static void pin_before_the_first_run(void) {
  model = load_digits(DIGITS, 2);
  TFE_Context *context = context_with(1, 1);
  pin_this_thread(0);
  classify_bars(model, 50);
  TFE_TensorHandle *three = scalar(3);
  CHECK_EQ(take_value(execute(new_op(context, "Square", three, NULL))), 9);
  // The worker and the executor's thread.
  await_threads_on(&all, 2);
}

static void *load_and_run_pinned(void *unused) {
  pin_this_thread(0);
  CHECK_EQ(threads_of_a_run(2), 3);
  // The first thread and the worker.
  await_threads_on(&all, 2);
  return unused;
}

static void pin_another_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, load_and_run_pinned, NULL) == 0 &&
        pthread_join(thread, NULL) == 0);
}

static void *idle(void *unused) {
  pause();
  return unused;
}

static void pin_the_first_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
  load_and_run_pinned(NULL);
}

static void a_pinned_caller_does_not_pin_our_threads(void) {
  in_child(pin_before_the_first_run);
  in_child(pin_another_thread);
  in_child(pin_the_first_thread);
}

static void confine_the_process(void) {
  cpu_set_t mask;
  pin_this_thread(1);
  CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
  // A model that was loaded before the fork keeps its count of threads.
  int workers = model != NULL;
  if (!model) model = load_digits(DIGITS, 0);
  classify_bars(model, 50);
  CHECK_EQ(process_figure("Threads:"), 1 + workers);
  // Time for a worker to move, if it were going to.
  usleep(100000);
  CHECK_EQ(threads_on(&mask), 1 + workers);
}

static void load_and_fork(void) {
  model = load_digits(DIGITS, 2);
  in_child(confine_the_process);
}

static void a_confined_process_stays_inside_its_mask(void) {
  in_child(confine_the_process);
  in_child(load_and_fork);
}

static atomic_int yields;

// Takes the place of the C library's. A thread that polls calls it every few microseconds.
int sched_yield(void) {
  yields++;
  return (int)syscall(SYS_sched_yield);
}

static int yields_of_runs(int disable_spinning) {
  Message experimental = with_int(EMPTY, EXPERIMENTAL_DISABLE_THREAD_SPINNING, disable_spinning);
  Message config = with_int(EMPTY, CONFIG_INTRA_OP_THREADS, 2);
  config = with_message(config, CONFIG_EXPERIMENTAL, experimental);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, config.bytes, config.length, status);
  model = FF_LoadModel(DIGITS, NULL, options, status);
  CHECK_OK();
  TF_DeleteSessionOptions(options);
  classify_bars(model, 50);
  yields = 0;
  for (int i = 0; i < 100; i++) {
    classify_bars(model, 50);
    usleep(1000);
  }
  return yields;
}

static void compare_yields(void) {
  // The first model stays, and must not lend its workers to the second.
  CHECK(yields_of_runs(0) > 100);
  usleep(200000);
  // A new worker may look for work a few dozen times before its first job.
  CHECK(yields_of_runs(1) < 100);
  CHECK_EQ(process_figure("Threads:"), 3);
}

static void spinning_can_be_turned_off(void) { in_child(compare_yields); }

static void write_text(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

// Gives this process a mount namespace of its own, in which an empty folder hides the real groups.
static int hide_cgroups(void) {
  return unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
         mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL) == 0 && chdir("/sys/fs/cgroup") == 0;
}

static struct {
  int version;
  // The quota of the parent cgroup. The process's own cgroup has none.
  const char *quota;
  int threads;
} limit;

static void run_under_the_limit(void) {
  char home[2048];
  CHECK(getcwd(home, sizeof home));
  if (!hide_cgroups()) {
    SKIP(a_quota_is_rounded_up, "a mount namespace is not allowed");
    return;
  }
  CHECK(mkdir("pod", 0700) == 0 && mkdir("pod/job", 0700) == 0);
  if (limit.version == 1) {
    write_text("groups", "2:cpuset:/\n1:cpu,cpuacct:/pod/job\n");
    write_text("mounts", "9 1 0:9 / /sys/fs/cgroup rw - cgroup cgroup rw,cpu,cpuacct\n");
    write_text("pod/cpu.cfs_quota_us", limit.quota);
    write_text("pod/cpu.cfs_period_us", "100000\n");
    write_text("pod/job/cpu.cfs_quota_us", "-1\n");
    write_text("pod/job/cpu.cfs_period_us", "100000\n");
  } else {
    write_text("groups", "0::/pod/job\n");
    write_text("mounts", "9 1 0:9 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
    write_text("pod/cpu.max", limit.quota);
    write_text("pod/job/cpu.max", "max 100000\n");
  }
  if (mount("groups", "/proc/self/cgroup", NULL, MS_BIND, NULL) != 0 ||
      mount("mounts", "/proc/self/mountinfo", NULL, MS_BIND, NULL) != 0) {
    SKIP(a_quota_is_rounded_up, "the files of /proc cannot be replaced");
    return;
  }
  CHECK(chdir(home) == 0);
  CHECK_EQ(threads_of_a_run(0), limit.threads);
}

static void check_quota(int version, const char *quota, int threads) {
  limit.version = version;
  limit.quota = quota;
  limit.threads = threads;
  in_child(run_under_the_limit);
}

static void a_quota_is_rounded_up(void) {
  check_quota(1, "190000\n", 2);
  check_quota(1, "100000\n", 1);
  check_quota(2, "190000 100000\n", 2);
  check_quota(2, "50000 100000\n", 1);
}

// Runs two slow branches whose ops do not split their work, so that only running them side by side
// can start a worker. Returns the threads of the process.
static long threads_of_two_branches(int inter_op_threads) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = placeholder(graph, "x");
  TF_Output left = unary(graph, "Unique", "left", x);
  TF_Output right = unary(graph, "UniqueWithCounts", "right", x);
  TF_Output left_size = unary(graph, "Size", "left_size", left);
  TF_Output right_size = unary(graph, "Size", "right_size", right);
  TF_Output sum = binary(graph, "AddV2", "sum", left_size, right_size);

  Message config = with_int(EMPTY, CONFIG_INTRA_OP_THREADS, 2);
  config = with_int(config, CONFIG_INTER_OP_THREADS, inter_op_threads);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, config.bytes, config.length, status);
  TF_Session *session = TF_NewSession(graph, options, status);
  CHECK_OK();
  const int64_t length = 200000;
  TF_Tensor *value = TF_AllocateTensor(TF_INT32, &length, 1, length * sizeof(int32_t));
  for (int i = 0; i < length; i++) ((int32_t *)TF_TensorData(value))[i] = i % 7;
  for (int run = 0; run < 12; run++) {
    TF_Tensor *result;
    TF_SessionRun(session, NULL, &x, &value, 1, &sum, &result, 1, NULL, 0, NULL, status);
    CHECK_OK();
    CHECK_EQ(take_int(result), 7 + 7);
  }
  TF_DeleteTensor(value);
  long threads = process_figure("Threads:");
  delete_session(session);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  return threads;
}

static void run_branches_both_ways(void) {
  CHECK_EQ(threads_of_two_branches(1), 1);
  CHECK_EQ(threads_of_two_branches(2), 2);
}

static void branches_run_side_by_side_unless_told_not_to(void) { in_child(run_branches_both_ways); }

static int may_use_two_threads(void) {
  long threads = threads_of_a_run(2);
  FF_DeleteModel(model);
  model = NULL;
  return threads == 2;
}

int main(void) {
  start("main");
  if (under_valgrind() || sched_getaffinity(0, sizeof all, &all) != 0 || !may_use_two_threads()) {
    SKIP(a_pinned_caller_does_not_pin_our_threads, "it needs two CPUs, and no Valgrind");
    return finish();
  }
  RUN(a_pinned_caller_does_not_pin_our_threads);
  RUN(a_confined_process_stays_inside_its_mask);
  RUN(spinning_can_be_turned_off);
  RUN(branches_run_side_by_side_unless_told_not_to);
  RUN(a_quota_is_rounded_up);
  return finish();
}
