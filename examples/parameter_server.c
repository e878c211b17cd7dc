// Trains a linear model with one parameter server and two workers, each a process on this machine.
//
// The weights live on the parameter server. Each worker has its own data and its own session, computes gradients, and
// sends them there without waiting for the other.
#include <math.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tensorflow/c/c_api_experimental.h"

enum { WORKERS = 2, FEATURES = 3, BATCH = 16, STEPS = 100 };

static const float TRUE_WEIGHTS[FEATURES] = {2, -3, 0.5f};
static const char PS[] = "/job:ps/task:0";

static TF_Status *status;
static TF_Graph *graph;
// That of the parameter server, and then those of the workers.
static int ports[1 + WORKERS];

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(EXIT_FAILURE);
}

static void choose_ports(void) {
  int probes[1 + WORKERS];
  for (int i = 0; i <= WORKERS; i++) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    probes[i] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(probes[i], (struct sockaddr *)&address, size) ||
        getsockname(probes[i], (struct sockaddr *)&address, &size)) {
      perror("no free port");
      exit(EXIT_FAILURE);
    }
    ports[i] = ntohs(address.sin_port);
  }
  for (int i = 0; i <= WORKERS; i++) close(probes[i]);
}

// Every task gets the same cluster, and its own place in it.
static TF_Server *start_server(const char *job, int index) {
  char text[600];
  snprintf(text, sizeof text,
           "cluster { job { name: 'ps' tasks { key: 0 value: '127.0.0.1:%d' } }"
           "          job { name: 'worker' tasks { key: 0 value: '127.0.0.1:%d' }"
           "                               tasks { key: 1 value: '127.0.0.1:%d' } } }"
           "job_name: '%s' task_index: %d protocol: 'grpc'"
           // A session needs its own task and the parameter server, and does not wait for the other worker.
           "default_session_config { device_filters: '/job:ps' }",
           ports[0], ports[1], ports[2], job, index);
  TF_Buffer *def = TFE_GetServerDef(text, status);
  check();
  TF_Server *server = TF_NewServer(def->data, def->length, status);
  check();
  TF_DeleteBuffer(def);
  TF_ServerStart(server, status);
  check();
  return server;
}

static TF_Session *connect_to(TF_Server *server) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetTarget(options, TF_ServerTarget(server));
  TF_Session *session = TF_NewSession(graph, options, status);
  check();
  TF_DeleteSessionOptions(options);
  return session;
}

static void shut_down(TF_Session *session, TF_Server *server) {
  TF_DeleteSession(session, status);
  TF_DeleteServer(server);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
}

// Starts an operation under a fresh name. Without a device, it runs on the session's own task.
static TF_OperationDescription *start(const char *op, const char *device, int count, const TF_Output *inputs) {
  static int operations;
  char name[64];
  snprintf(name, sizeof name, "%s_%d", op, operations++);
  TF_OperationDescription *description = TF_NewOperation(graph, op, name);
  TF_SetDevice(description, device);
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  return description;
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Output output = {TF_FinishOperation(description, status), 0};
  check();
  return output;
}

#define OP(op, device, ...) \
  finish(start(op, device, sizeof((TF_Output[]){__VA_ARGS__}) / sizeof(TF_Output), (TF_Output[]){__VA_ARGS__}))

// Finishes an operation whose `dtype` is float.
static TF_Output of_floats(TF_OperationDescription *description) {
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  return finish(description);
}

// A matrix of zeros, or with no rows a scalar.
static TF_Tensor *zeros(int64_t rows, int64_t columns) {
  size_t size = (rows ? rows * columns : 1) * sizeof(float);
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, columns}, rows ? 2 : 0, size);
  memset(TF_TensorData(tensor), 0, size);
  return tensor;
}

// Every graph that names this variable gets the same one.
static TF_Output weights_handle(void) {
  TF_OperationDescription *description = start("VarHandleOp", PS, 0, NULL);
  TF_SetAttrString(description, "shared_name", "weights", strlen("weights"));
  TF_SetAttrShape(description, "shape", (int64_t[]){FEATURES, 1}, 2);
  return of_floats(description);
}

static void work(int index) {
  TF_Server *server = start_server("worker", index);
  TF_Output handle = weights_handle(), weights = of_floats(start("ReadVariableOp", PS, 1, &handle)), feeds[3], gradient;
  for (int i = 0; i < 3; i++) feeds[i] = of_floats(start("Placeholder", "", 0, NULL));
  TF_Output inputs = feeds[0], labels = feeds[1], rate = feeds[2];
  TF_Output loss = OP("L2Loss", "", OP("Sub", "", OP("MatMul", "", inputs, weights), labels));
  TF_AddGradients(graph, &loss, 1, &weights, 1, NULL, status, &gradient);
  check();
  const TF_Operation *train = OP("ResourceApplyGradientDescent", PS, handle, rate, gradient).oper;

  TF_Session *session = connect_to(server);
  TF_Tensor *values[] = {zeros(BATCH, FEATURES), zeros(BATCH, 1), zeros(0, 0)}, *result;
  float *x = TF_TensorData(values[0]), *y = TF_TensorData(values[1]);
  *(float *)TF_TensorData(values[2]) = 0.02f;
  srand(index + 1);
  for (int step = 1; step <= STEPS; step++) {
    memset(y, 0, BATCH * sizeof *y);
    for (int i = 0; i < BATCH * FEATURES; i++) {
      x[i] = 2 * (rand() / (float)RAND_MAX) - 1;
      y[i / FEATURES] += x[i] * TRUE_WEIGHTS[i % FEATURES];
    }
    TF_SessionRun(session, NULL, feeds, values, 3, &loss, &result, 1, &train, 1, NULL, status);
    check();
    if (step % 25 == 1) printf("worker %d, step %3d: loss %.6f\n", index, step, *(float *)TF_TensorData(result));
    TF_DeleteTensor(result);
  }
  for (int i = 0; i < 3; i++) TF_DeleteTensor(values[i]);
  shut_down(session, server);
}

int main(void) {
  if (!strstr(TF_Version(), "ferroflow")) {
    fputs("TensorFlow's own servers would listen on every interface\n", stderr);
    return 77;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  choose_ports();
  status = TF_NewStatus();
  graph = TF_NewGraph();

  // The workers begin when the parameter server closes this pipe.
  int ready[2];
  if (pipe(ready)) return EXIT_FAILURE;
  for (int index = 0; index < WORKERS; index++) {
    if (fork() != 0) continue;
    close(ready[1]);
    if (read(ready[0], &(char){0}, 1) != 0) return EXIT_FAILURE;
    work(index);
    return EXIT_SUCCESS;
  }

  TF_Server *server = start_server("ps", 0);
  TF_Output handle = weights_handle(), weights = of_floats(start("ReadVariableOp", PS, 1, &handle));
  TF_Output first = of_floats(start("Placeholder", PS, 0, NULL));
  const TF_Operation *initialize = OP("AssignVariableOp", PS, handle, first).oper;
  TF_Session *session = connect_to(server);
  TF_Tensor *value = zeros(FEATURES, 1);
  TF_SessionRun(session, NULL, &first, &value, 1, NULL, NULL, 0, &initialize, 1, NULL, status);
  check();
  TF_DeleteTensor(value);
  close(ready[1]);

  int failures = 0;
  for (int outcome; wait(&outcome) > 0;) failures += outcome != 0;
  TF_SessionRun(session, NULL, NULL, NULL, 0, &weights, &value, 1, NULL, 0, NULL, status);
  check();
  const float *learned = TF_TensorData(value);
  for (int i = 0; i < FEATURES; i++) {
    printf("weight %d: %.3f, and should be %.3f\n", i, learned[i], TRUE_WEIGHTS[i]);
    failures += !(fabsf(learned[i] - TRUE_WEIGHTS[i]) < 0.01f);
  }
  TF_DeleteTensor(value);
  shut_down(session, server);
  return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
