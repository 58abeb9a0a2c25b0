/* The folder that stands for a host. */
#include "host.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

static const char *folder(void) {
    const char *path = getenv("FAKE_GPU_HOST");
    return path ? path : "/nonexistent";
}

FILE *host_open(const char *file, const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder(), file);
    return fopen(path, mode);
}

double host_number(const char *file, double otherwise) {
    FILE *text = host_open(file, "re");
    if (!text) return otherwise;
    double number;
    bool found = fscanf(text, "%lf", &number) == 1;
    fclose(text);
    return found ? number : otherwise;
}

void gpu_uuid(int gpu, char *uuid, size_t room) {
    unsigned hash = 0;
    for (const char *c = folder(); *c; c++) hash = hash * 31 + *c;
    snprintf(uuid, room, "GPU-%08x-0000-4000-8000-%012x", hash, gpu);
}

/* The lock goes with the process, however that ends. */
void gpu_enter(int gpu) {
    char name[64];
    snprintf(name, sizeof name, "context.%d.%d", gpu, getpid());
    FILE *mark = host_open(name, "we");
    if (!mark || flock(fileno(mark), LOCK_EX)) abort();
}

unsigned gpu_processes(int gpu) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/context.%d.*", folder(), gpu);
    glob_t marks = {0};
    glob(pattern, 0, NULL, &marks);
    unsigned alive = 0;
    for (size_t i = 0; i < marks.gl_pathc; i++) {
        FILE *mark = fopen(marks.gl_pathv[i], "re");
        if (!mark) continue;
        alive += flock(fileno(mark), LOCK_SH | LOCK_NB) != 0;
        fclose(mark);
    }
    globfree(&marks);
    return alive;
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

void sleep_until(double time) {
    while (now() < time) usleep(100);
}
