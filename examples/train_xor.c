// Builds a network with one hidden layer, trains it on XOR with TF_AddGradients, and saves its weights.
//
//   train_xor [CHECKPOINT_PREFIX]
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api_experimental.h"

enum { HIDDEN = 8, WEIGHTS = 3, MAX_STEPS = 5000 };

static TF_Status *status;
static TF_Graph *graph;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(EXIT_FAILURE);
}

// Starts an operation under a fresh name, with its first inputs.
static TF_OperationDescription *start(const char *op, int count, const TF_Output *inputs) {
  static int operations;
  char name[64];
  snprintf(name, sizeof name, "%s_%d", op, operations++);
  TF_OperationDescription *description = TF_NewOperation(graph, op, name);
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  return description;
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Output output = {TF_FinishOperation(description, status), 0};
  check();
  return output;
}

#define START(op, ...) start(op, sizeof((TF_Output[]){__VA_ARGS__}) / sizeof(TF_Output), (TF_Output[]){__VA_ARGS__})
#define OP(op, ...) finish(START(op, __VA_ARGS__))

// Frees `value`.
static TF_Output constant(TF_Tensor *value) {
  TF_OperationDescription *description = start("Const", 0, NULL);
  TF_SetAttrType(description, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(description, "value", value, status);
  TF_DeleteTensor(value);
  return finish(description);
}

static TF_Output floats(const int64_t *dims, int rank, const float *values) {
  size_t size = sizeof(float);
  for (int i = 0; i < rank; i++) size *= dims[i];
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, dims, rank, size);
  memcpy(TF_TensorData(tensor), values, size);
  return constant(tensor);
}

// A vector of strings, or a scalar if `rank` is 0.
static TF_Output strings(int rank, int64_t count, const char *const *texts) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, &count, rank, count * sizeof(TF_TString));
  TF_TString *elements = TF_TensorData(tensor);
  for (int i = 0; i < count; i++) {
    TF_StringInit(&elements[i]);
    TF_StringCopy(&elements[i], texts[i], strlen(texts[i]));
  }
  return constant(tensor);
}

int main(int argc, char **argv) {
  status = TF_NewStatus();
  graph = TF_NewGraph();

  const char *names[WEIGHTS] = {"hidden/kernel", "hidden/bias", "output/kernel"};
  const int64_t shapes[WEIGHTS][2] = {{2, HIDDEN}, {1, HIDDEN}, {HIDDEN, 1}};
  TF_Output variables[WEIGHTS], weights[WEIGHTS];
  const TF_Operation *initializers[WEIGHTS], *updates[WEIGHTS];
  for (int i = 0; i < WEIGHTS; i++) {
    TF_OperationDescription *description = start("VarHandleOp", 0, NULL);
    TF_SetAttrType(description, "dtype", TF_FLOAT);
    TF_SetAttrShape(description, "shape", shapes[i], 2);
    TF_SetAttrString(description, "shared_name", names[i], strlen(names[i]));
    variables[i] = finish(description);

    float noise[2 * HIDDEN];
    for (int j = 0; j < 2 * HIDDEN; j++) noise[j] = sinf(j * j + 10 * i);
    initializers[i] = OP("AssignVariableOp", variables[i], floats(shapes[i], 2, noise)).oper;

    description = START("ReadVariableOp", variables[i]);
    TF_SetAttrType(description, "dtype", TF_FLOAT);
    weights[i] = finish(description);
  }

  TF_Output inputs = floats((int64_t[]){4, 2}, 2, (float[]){0, 0, 0, 1, 1, 0, 1, 1});
  TF_Output targets = floats((int64_t[]){4, 1}, 2, (float[]){0, 1, 1, 0});
  TF_Output hidden = OP("Tanh", OP("AddV2", OP("MatMul", inputs, weights[0]), weights[1]));
  TF_Output loss = OP("L2Loss", OP("Sub", OP("MatMul", hidden, weights[2]), targets));

  TF_Output gradients[WEIGHTS], rate = floats(NULL, 0, (float[]){0.05f});
  TF_AddGradients(graph, &loss, 1, variables, WEIGHTS, NULL, status, gradients);
  check();
  for (int i = 0; i < WEIGHTS; i++) {
    TF_OperationDescription *description = START("ResourceApplyGradientDescent", variables[i], rate, gradients[i]);
    // No weight changes until all the gradients are known.
    for (int j = 0; j < WEIGHTS; j++) TF_AddControlInput(description, gradients[j].oper);
    updates[i] = finish(description).oper;
  }

  char default_prefix[4096];
  snprintf(default_prefix, sizeof default_prefix, "%s/xor", getenv("TEST_TMPDIR") ? getenv("TEST_TMPDIR") : ".");
  const char *prefix = argc > 1 ? argv[1] : default_prefix, *whole[WEIGHTS] = {"", "", ""};
  TF_OperationDescription *description =
      START("SaveV2", strings(0, 1, &prefix), strings(1, WEIGHTS, names), strings(1, WEIGHTS, whole));
  TF_AddInputList(description, weights, WEIGHTS);
  const TF_Operation *save = finish(description).oper;

  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_NewSession(graph, options, status);
  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, initializers, WEIGHTS, NULL, status);
  check();
  float error = INFINITY;
  int step = 0;
  for (; step < MAX_STEPS && error > 1e-4f; step++) {
    TF_Tensor *value;
    TF_SessionRun(session, NULL, NULL, NULL, 0, &loss, &value, 1, updates, WEIGHTS, NULL, status);
    check();
    error = *(float *)TF_TensorData(value);
    TF_DeleteTensor(value);
  }
  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &save, 1, NULL, status);
  check();

  TF_CheckpointReader *reader = TF_NewCheckpointReader(prefix, status);
  check();
  printf("loss %.2g after %d steps; %s has %d tensors\n", error, step, prefix, TF_CheckpointReaderSize(reader));

  TF_DeleteCheckpointReader(reader);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return error <= 1e-4f ? EXIT_SUCCESS : EXIT_FAILURE;
}
