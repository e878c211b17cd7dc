// Time and memory grow in step with a graph, and what is past a limit is refused at once.
// FULL_SIZE in the environment takes the graphs up to a million nodes.
#include <sys/mman.h>
#include <time.h>

#include "guest.h"

typedef struct {
  double seconds;
  long kilobytes;
} Cost;

static TF_Output (*build)(TF_Graph *, TF_Output);
static int nodes;
static Cost *cost;

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static const char *numbered(char letter, int number) {
  static char name[20];
  snprintf(name, sizeof name, "%c%d", letter, number);
  return name;
}

// Each of these builds about `nodes` nodes that give 0 for an x of 0.
static TF_Output chain(TF_Graph *graph, TF_Output x) {
  TF_Output y = x;
  for (int i = 0; i < nodes; i++) y = binary(graph, i % 2 ? "AddV2" : "Maximum", numbered('n', i), y, x);
  return y;
}

static TF_Output fan(TF_Graph *graph, TF_Output x) {
  TF_Output *terms = malloc(nodes / 2 * sizeof *terms);
  for (int i = 0; i < nodes / 2; i++) {
    TF_Output factor = constant(graph, numbered('c', i), i);
    terms[i] = binary(graph, "Mul", numbered('n', i), x, factor);
  }
  TF_OperationDescription *description = TF_NewOperation(graph, "AddN", "sum");
  TF_AddInputList(description, terms, nodes / 2);
  free(terms);
  return finished(description);
}

// Builds, exports, imports, runs and deletes.
static void measure(void) {
  long kilobytes = process_figure("VmHWM:");
  double seconds = cpu_seconds();
  TF_Graph *graph = TF_NewGraph(), *copy = TF_NewGraph();
  TF_Output y = build(graph, placeholder(graph, "x"));
  TF_Buffer *def = graph_def(graph);
  import_bytes(copy, def->data, def->length);
  CHECK_OK();
  CHECK_EQ(evaluate(copy, named(copy, "x"), 0, named(copy, TF_OperationName(y.oper))), 0);
  TF_DeleteBuffer(def);
  TF_DeleteGraph(copy);
  TF_DeleteGraph(graph);
  *cost = (Cost){cpu_seconds() - seconds, process_figure("VmHWM:") - kilobytes};
}

static Cost cost_of(int count) {
  nodes = count;
  in_child(measure);
  fprintf(stderr, "%d nodes: %.2f s, %ld KB\n", count, cost->seconds, cost->kilobytes);
  return *cost;
}

// Times are printed and not checked, since machines are noisy.
static void check_linear(TF_Output (*builder)(TF_Graph *, TF_Output)) {
  build = builder;
  int count = under_valgrind() ? 10 : getenv("FULL_SIZE") ? 100000 : 1000;
  Cost small = cost_of(count), large = cost_of(10 * count);
  CHECK(under_valgrind() || large.kilobytes < 15 * small.kilobytes);
}

static void a_chain_scales(void) { check_linear(chain); }

static void a_fan_scales(void) { check_linear(fan); }

static void what_is_past_a_limit_is_refused(void) {
  int64_t dims[255];
  for (int i = 0; i < COUNT(dims); i++) dims[i] = 1;
  TF_Tensor *deepest = TF_AllocateTensor(TF_INT32, dims, 254, 4);
  CHECK(deepest && !TF_AllocateTensor(TF_INT32, dims, 255, 4));
  TF_DeleteTensor(deepest);
  CHECK(!TF_AllocateTensor(TF_INT32, (int64_t[]){1LL << 40, 1LL << 40}, 2, 4));

  TF_Graph *graph = TF_NewGraph();
  TF_Output x = placeholder(graph, "x");
  TF_OperationDescription *description = TF_NewOperation(graph, "Unpack", "parts");
  TF_AddInput(description, x);
  TF_SetAttrInt(description, "num", 2000000000);
  CHECK(!TF_FinishOperation(description, status));
  CHECK_ERROR(TF_INVALID_ARGUMENT, "");
  TF_DeleteGraph(graph);
}

int main(void) {
  cost = mmap(NULL, sizeof *cost, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  // This goes first, so that what the library sets up once is not counted for the small graphs.
  RUN(what_is_past_a_limit_is_refused);
  RUN(a_chain_scales);
  RUN(a_fan_scales);
  return finish();
}
