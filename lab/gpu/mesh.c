#include "mesh.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_TRANSFERS = 2 * MAX_GPUS * MAX_RANKS };

static struct pollfd sockets[MAX_TRANSFERS];
static struct rest {
    char *data;
    size_t bytes;
} rests[MAX_TRANSFERS];
static int transfers;

/* In the abstract namespace, so nothing is left behind. */
static struct sockaddr_un address_of(ncclComm_t comm, int rank) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.64s/%d", comm->id, rank);
    return address;
}

void mesh_listen(ncclComm_t comm) {
    struct sockaddr_un own = address_of(comm, comm->rank);
    comm->listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(comm->listener, (void *)&own, sizeof own) || listen(comm->listener, MAX_RANKS)) abort();
}

/* Like NCCL, it waits for ever for a rank that does not come. */
void mesh_connect(ncclComm_t comm) {
    for (int peer = 0; peer < comm->ranks; peer++) {
        struct sockaddr_un theirs = address_of(comm, peer);
        comm->to[peer] = socket(AF_UNIX, SOCK_STREAM, 0);
        while (connect(comm->to[peer], (void *)&theirs, sizeof theirs)) usleep(1000);
        send(comm->to[peer], &comm->rank, sizeof comm->rank, MSG_NOSIGNAL);
    }
}

void mesh_accept(ncclComm_t comm) {
    for (int joined = 0; joined < comm->ranks; joined++) {
        int peer, connection = accept(comm->listener, NULL, NULL);
        if (recv(connection, &peer, sizeof peer, MSG_WAITALL) != sizeof peer) abort();
        comm->from[peer] = connection;
    }
    close(comm->listener);
}

void mesh_close(ncclComm_t comm) {
    for (int peer = 0; peer < comm->ranks; peer++) {
        close(comm->to[peer]);
        close(comm->from[peer]);
    }
}

static void plan(int socket, short direction, const void *data, size_t bytes) {
    sockets[transfers] = (struct pollfd){.fd = socket, .events = direction};
    rests[transfers++] = (struct rest){(char *)data, bytes};
}

void mesh_send(ncclComm_t comm, int peer, const void *data, size_t bytes) {
    plan(comm->to[peer], POLLOUT, data, bytes);
}

void mesh_receive(ncclComm_t comm, int peer, void *data, size_t bytes) {
    plan(comm->from[peer], POLLIN, data, bytes);
}

bool mesh_move(void) {
    int count = transfers;
    transfers = 0;
    for (int open = count; open > 0;) {
        if (poll(sockets, count, -1) < 0) continue;
        for (int i = 0; i < count; i++) {
            if (!sockets[i].revents) continue;
            struct rest *rest = &rests[i];
            ssize_t moved =
                sockets[i].events == POLLOUT
                    ? send(sockets[i].fd, rest->data, rest->bytes, MSG_DONTWAIT | MSG_NOSIGNAL)
                    : recv(sockets[i].fd, rest->data, rest->bytes, MSG_DONTWAIT);
            if (moved < 0 && errno == EAGAIN) continue;
            if (moved <= 0) return false;
            *rest = (struct rest){rest->data + moved, rest->bytes - moved};
            if (rest->bytes == 0) sockets[i].fd = -1, open--;
        }
    }
    return true;
}
