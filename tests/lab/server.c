// A web server that leaks from SIGUSR1 on, and needs time and memory to shut down.
// It exits with 0 only if its SIGTERM handler has finished. The leak goes on meanwhile.
#define _GNU_SOURCE
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const char USAGE[] = "usage: server MIB_PER_SECOND [SECONDS_UNTIL_IT_LISTENS]\n"
                            "  A rate of 0 is as fast as it can. GET /work takes 200 ms, on port 8080.\n";

enum { WORKERS = 8, STEP_BYTES = 1 << 18, HANDLER_STEPS = 20, HANDLER_SECONDS = 5 };

static double rate, delay;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void sleep_until(double moment) {
  for (double left; (left = moment - now()) > 0;) usleep(left > 0.5 ? 5e5 : left * 1e6);
}

// Page by page, as a heap grows.
static void take_step(void) {
  volatile char *pages = mmap(NULL, STEP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) exit(1);
  for (int at = 0; at < STEP_BYTES; at += 4096) pages[at] = 1;
}

// It does not make up for time that it has lost to a throttle.
static void *leak(void *unused) {
  for (double due = now();; sleep_until(due)) {
    take_step();
    if (rate > 0) due = (due > now() - 0.1 ? due : now()) + STEP_BYTES / (rate * (1 << 20));
  }
  return unused;
}

static void *answer(void *listener) {
  static const char reply[] = "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok";
  for (;;) {
    char request[1024] = "";
    int client = accept((long)listener, NULL, NULL);
    if (read(client, request, sizeof request - 1) > 0) {
      if (strstr(request, "/work")) usleep(200000);
      send(client, reply, sizeof reply - 1, MSG_NOSIGNAL);
    }
    close(client);
  }
  return NULL;
}

static void *serve(void *unused) {
  sleep_until(now() + delay);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8080)};
  long listener = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 64) != 0) exit(1);
  pthread_t worker;
  for (int count = 0; count < WORKERS; count++) pthread_create(&worker, NULL, answer, (void *)listener);
  return unused;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) return fputs(USAGE, stderr), 2;
  rate = atof(argv[1]);
  delay = argc == 3 ? atof(argv[2]) : 0;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, serve, NULL);
  for (int number; sigwait(&signals, &number) == 0 && number != SIGTERM;) pthread_create(&thread, NULL, leak, NULL);

  double began = now();
  for (int step = 1; step <= HANDLER_STEPS; step++) {
    take_step();
    sleep_until(began + (double)HANDLER_SECONDS * step / HANDLER_STEPS);
  }
  printf("clean after %.1f s\n", now() - began);
  return 0;
}
