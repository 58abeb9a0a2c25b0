/* Stands in for libnccl.so.2, for sums of floats. Every call must be within a group. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectives.h"

extern char **environ;

const char *last_warning = "";

static int depth, joining_count, call_count;
static ncclComm_t joining[MAX_GPUS];
static struct call calls[2 * MAX_GPUS * MAX_RANKS];

static ncclResult_t refuse(const char *why) {
    last_warning = why;
    return ncclInvalidUsage;
}

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclRemoteError ? "remote process exited or there was a network error"
                                     : "invalid usage (run with NCCL_DEBUG=WARN for details)";
}

const char *ncclGetLastError(ncclComm_t comm) {
    (void)comm;
    return last_warning;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    *id = (ncclUniqueId){0};
    snprintf(id->internal, sizeof id->internal, "fake-nccl-%d-%.9f", getpid(), now());
    return ncclSuccess;
}

static void announce(void) {
    puts("NCCL version 2.28.3+stand-in");
    fflush(stdout);

    char network[64] = "Socket";
    FILE *file = host_open("network", "re");
    if (file && fgets(network, sizeof network, file)) network[strcspn(network, "\n")] = 0;
    if (file) fclose(file);
    const char *level = getenv("NCCL_DEBUG"), *log = getenv("NCCL_DEBUG_FILE");
    if (level && log && !strcmp(level, "INFO") && (file = fopen(log, "we"))) {
        fprintf(file, "host:%d:%d [0] NCCL INFO Using network %s\n", getpid(), getpid(), network);
        fclose(file);
    }

    file = host_open("environment", "we");
    for (char **each = environ; *each; each++)
        if (!strncmp(*each, "NCCL_", 5) || !strncmp(*each, "CUDA_", 5)) fprintf(file, "%s\n", *each);
    fclose(file);
    fclose(host_open("calls", "we"));
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
    if (depth == 0) return refuse("Not in a group");
    if (rank < 0 || rank >= ranks || ranks > MAX_RANKS) return refuse("Invalid rank requested");
    if (strncmp(id.internal, "fake-nccl-", 10)) return refuse("Not an id of this library's");
    if (current_gpu() < 0) return refuse("No device is current");
    for (int i = 0; i < joining_count; i++)
        if (joining[i]->gpu == current_gpu()) return refuse("Duplicate GPU detected");
    *comm = joining[joining_count++] = malloc(sizeof **comm);
    **comm = (struct ncclComm){.rank = rank, .ranks = ranks, .gpu = current_gpu()};
    memcpy((*comm)->id, id.internal, sizeof id.internal);
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *failure) {
    *failure = comm->failure;
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    mesh_close(comm);
    free(comm);
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void) {
    depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
    if (depth == 0) return refuse("Not in a group");
    if (--depth > 0) return ncclSuccess;
    if (joining_count) announce();
    for (int i = 0; i < joining_count; i++) mesh_listen(joining[i]);
    for (int i = 0; i < joining_count; i++) mesh_connect(joining[i]);
    for (int i = 0; i < joining_count; i++) mesh_accept(joining[i]);
    if (call_count) perform(calls, call_count);
    joining_count = call_count = 0;
    return ncclSuccess;
}

/* `sent` and `received` are the lengths of the buffers, as multiples of the count. */
static ncclResult_t queue(struct call call, int sent, int received, bool is_float_sum) {
    int gpu = call.comm->gpu;
    size_t bytes = call.count * sizeof(float);
    if (depth == 0) return refuse("Not in a group");
    if (!is_float_sum || call.count == 0) return refuse("Not a sum of floats");
    if (call.peer < 0 || call.peer >= call.comm->ranks) return refuse("Invalid peer");
    if (call.stream->gpu != gpu) return refuse("The stream is of another device");
    if ((sent && !gpu_holds(gpu, call.send, sent * bytes)) ||
        (received && !gpu_holds(gpu, call.receive, received * bytes)))
        return refuse("A buffer is not all on the rank's device");
    calls[call_count++] = call;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    struct call call = {ALL_REDUCE, send, receive, count, 0, comm, stream};
    return queue(call, 1, 1, type == ncclFloat && op == ncclSum);
}

ncclResult_t ncclReduceScatter(const void *send, void *receive, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    struct call call = {REDUCE_SCATTER, send, receive, count, 0, comm, stream};
    return queue(call, comm->ranks, 1, type == ncclFloat && op == ncclSum);
}

ncclResult_t ncclAllGather(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
    struct call call = {ALL_GATHER, send, receive, count, 0, comm, stream};
    return queue(call, 1, comm->ranks, type == ncclFloat);
}

ncclResult_t ncclBroadcast(const void *send, void *receive, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
    struct call call = {BROADCAST, send, receive, count, root, comm, stream};
    return queue(call, comm->rank == root, 1, type == ncclFloat);
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    struct call call = {SEND, send, NULL, count, peer, comm, stream};
    return queue(call, 1, 0, type == ncclFloat);
}

ncclResult_t ncclRecv(void *receive, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    struct call call = {RECEIVE, NULL, receive, count, peer, comm, stream};
    return queue(call, 0, 1, type == ncclFloat);
}
