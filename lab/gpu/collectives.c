#include "collectives.h"

#include <math.h>
#include <stdlib.h>

static const char *const NAMES[] = {
    "all_reduce", "reduce_scatter", "all_gather", "broadcast", "send", "receive",
};

/* What ranks tell each other before an operation. */
struct intent {
    enum kind kind;
    size_t count;
    double rate;
};

static bool sums(const struct call *call) {
    return call->kind == ALL_REDUCE || call->kind == REDUCE_SCATTER;
}

/* Checks that all ranks are at the same operation, and finds the slowest host's rate. */
static ncclResult_t meet(ncclComm_t comms[], int count, struct intent *own) {
    static struct intent theirs[MAX_GPUS][MAX_RANKS];
    for (int i = 0; i < count; i++) {
        for (int peer = 0; peer < comms[i]->ranks; peer++) {
            mesh_send(comms[i], peer, own, sizeof *own);
            mesh_receive(comms[i], peer, &theirs[i][peer], sizeof *own);
        }
    }
    if (!mesh_move()) return ncclRemoteError;
    for (struct intent *other = theirs[0]; other < theirs[0] + comms[0]->ranks; other++) {
        if (other->kind != own->kind || other->count != own->count) return ncclInvalidUsage;
        own->rate = fmin(own->rate, other->rate);
    }
    return ncclSuccess;
}

/* `terms` takes what each rank adds to a sum. */
static void plan(const struct call *call, float *terms) {
    ncclComm_t comm = call->comm;
    size_t count = call->count, bytes = count * sizeof(float);
    for (int peer = 0; peer < comm->ranks; peer++) {
        switch (call->kind) {
        case ALL_REDUCE:
            mesh_send(comm, peer, call->send, bytes);
            mesh_receive(comm, peer, terms + peer * count, bytes);
            break;
        case REDUCE_SCATTER:
            mesh_send(comm, peer, call->send + peer * count, bytes);
            mesh_receive(comm, peer, terms + peer * count, bytes);
            break;
        case ALL_GATHER:
            mesh_send(comm, peer, call->send, bytes);
            mesh_receive(comm, peer, call->receive + peer * count, bytes);
            break;
        case BROADCAST:
            if (comm->rank == call->peer) mesh_send(comm, peer, call->send, bytes);
            if (peer == call->peer) mesh_receive(comm, peer, call->receive, bytes);
            break;
        case SEND:
            if (peer == call->peer) mesh_send(comm, peer, call->send, bytes);
            break;
        case RECEIVE:
            if (peer == call->peer) mesh_receive(comm, peer, call->receive, bytes);
            break;
        }
    }
}

static void add_up(const struct call *call, const float *terms) {
    for (size_t i = 0; i < call->count; i++) {
        float sum = 0;
        for (int rank = 0; rank < call->comm->ranks; rank++) sum += terms[rank * call->count + i];
        call->receive[i] = sum;
    }
}

static ncclResult_t move(struct call *calls, int count) {
    float *terms[count];
    for (int i = 0; i < count; i++) {
        size_t bytes = calls[i].count * calls[i].comm->ranks * sizeof(float);
        terms[i] = sums(&calls[i]) ? malloc(bytes) : NULL;
        plan(&calls[i], terms[i]);
    }
    bool moved = mesh_move();
    for (int i = 0; i < count; i++) {
        if (moved && terms[i]) add_up(&calls[i], terms[i]);
        free(terms[i]);
    }
    return moved ? ncclSuccess : ncclRemoteError;
}

/* What the first rank's link would carry one way, were the ranks in a ring. */
static double link_bytes(const struct call *calls, int count) {
    double bytes = calls->count * sizeof(float), ranks = calls->comm->ranks;
    if (calls->kind == ALL_REDUCE) return bytes * 2 * (ranks - 1) / ranks;
    if (calls->kind == REDUCE_SCATTER || calls->kind == ALL_GATHER) return bytes * (ranks - 1);
    if (calls->kind == BROADCAST) return bytes;
    int sends = 0;
    for (const struct call *call = calls; call < calls + count; call++)
        sends += call->comm == calls->comm && call->kind == SEND && call->peer != call->comm->rank;
    return bytes * sends;
}

void perform(struct call *calls, int count) {
    ncclComm_t comms[MAX_GPUS];
    int comm_count = 0;
    for (int i = 0; i < count; i++)
        if (i == 0 || calls[i].comm != calls[i - 1].comm) comms[comm_count++] = calls[i].comm;

    FILE *record = host_open("calls", "ae");
    fprintf(record, "%s %zu\n", NAMES[calls->kind], calls->count);
    fclose(record);

    size_t bytes = calls->count * sizeof(float);
    bool stuck = isinf(calls->stream->idle_at) || bytes >= host_number("hang", INFINITY);
    double start = fmax(now(), calls->stream->idle_at);
    struct intent intent = {calls->kind, calls->count, host_number("rate", INFINITY)};
    ncclResult_t result = stuck ? ncclSuccess : meet(comms, comm_count, &intent);
    if (!stuck && result == ncclSuccess) result = move(calls, count);

    struct call *last = &calls[count - 1];
    size_t received = last->count * (last->kind == ALL_GATHER ? last->comm->ranks : 1);
    if (last->receive && bytes >= host_number("wrong", INFINITY)) last->receive[received - 1]++;


    /* As with NCCL, a failure leaves the stream busy and shows only to whoever asks. */
    if (result != ncclSuccess) {
        last->comm->failure = result;
        last_warning = result == ncclRemoteError ? "Connection closed by remote peer"
                                                 : "The ranks called different collectives";
    }
    double end = stuck || result ? INFINITY : start + link_bytes(calls, count) / intent.rate;
    for (int i = 0; i < count; i++) calls[i].stream->idle_at = end;
}
