// The lab's workload. It takes a resource at a set rate and then holds it.
// Each paced step prints "UNIX_SECONDS AMOUNT", so the last line of its log dates its death.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: hog [-f AMOUNT] [-w] [-d SECONDS] [-t SECONDS] [-s COUNT] idle | MODE TOTAL RATE [PATH]\n"
    "  mem     TOTAL MiB of anonymous memory\n"
    "  disk    TOTAL MiB in the file PATH (default /hog)\n"
    "  inodes  TOTAL empty files named PATH.1, PATH.2, ...\n"
    "  pids    TOTAL processes\n"
    "  cache   TOTAL MiB of page cache, by reading the file PATH over and over\n"
    "  sockets TOTAL MiB of kernel memory, as messages that nobody reads\n"
    "  names   TOTAL thousand entries of directory cache, for missing files in the folder PATH\n"
    "  files   TOTAL open files\n"
    "  inotify TOTAL inotify instances\n"
    "  watches TOTAL inotify watches, on new files named PATH.1, PATH.2, ...\n"
    "  send    TOTAL MiB over TCP to PATH, which is ADDRESS:PORT\n"
    "  RATE    units a second; 0 is as fast as it can\n"
    "  -f      take this much first, at once\n"
    "  -w      then print 'waiting', and wait for SIGUSR1\n"
    "  -d      wait this long before starting\n"
    "  -t      carry on for this long after SIGTERM (default: exit at once)\n"
    "  -s      at the end, fork this many processes that share its descriptors\n"
    "After SIGUSR1, a hog that holds still wakes five times a second.\n";

enum { MIB = 1 << 20 };

static const char *path = "/hog";
static unsigned linger;
static volatile sig_atomic_t prodded;

static bool take_memory(long step) {
  (void)step;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  return mmap(NULL, MIB, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
}

// Allocates blocks without writing them, so that a disk test puts no pressure on memory.
static bool take_disk(long step) {
  int file = open(path, O_CREAT | O_WRONLY, 0644);
  return file >= 0 && fallocate(file, 0, (step - 1) * MIB, MIB) == 0 && close(file) == 0;
}

static bool take_inode(long step) {
  char name[4096];
  snprintf(name, sizeof name, "%s.%ld", path, step);
  int file = creat(name, 0644);
  return file >= 0 && close(file) == 0;
}

static bool take_pid(long step) {
  (void)step;
  pid_t child = fork();
  while (child == 0) pause();
  return child > 0;
}

// Through mmap, as programs read their code. The kernel counts few waits of a read() as a stall.
static bool take_cache(long step) {
  static volatile const char *pages;
  if (!pages) {
    int file = open(path, O_RDONLY);
    void *all = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_SHARED, file, 0);
    if (all == MAP_FAILED) return false;
    pages = all;
  }
  for (long at = (step - 1) * MIB; at < step * MIB; at += 4096) (void)pages[at];
  return true;
}

static void allow_many_descriptors(void) {
  struct rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

static bool take_file(long step) {
  if (step == 1) allow_many_descriptors();
  return open("/dev/null", O_RDONLY) >= 0;
}

static bool take_inotify(long step) {
  (void)step;
  return inotify_init() >= 0;
}

static bool take_watch(long step) {
  static int instance;
  char name[4096];
  if (step == 1) instance = inotify_init();
  snprintf(name, sizeof name, "%s.%ld", path, step);
  return take_inode(step) && inotify_add_watch(instance, name, IN_MODIFY) >= 0;
}

// Waits for the other end to listen.
static bool take_bandwidth(long step) {
  static char message[MIB];
  static int connection = -1;
  (void)step;
  while (connection < 0) {
    char host[16];
    unsigned short port;
    if (sscanf(path, "%15[^:]:%hu", host, &port) != 2) return errno = EINVAL, false;
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(host)}};
    connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(connection, (struct sockaddr *)&peer, sizeof peer) == 0) break;
    close(connection);
    connection = -1;
    usleep(200000);
  }
  return send(connection, message, sizeof message, MSG_NOSIGNAL) > 0;
}

// A socket holds only about 200 KiB, so this needs thousands of descriptors.
static bool take_socket_buffers(long step) {
  static const char message[MIB / 16];
  static long queued;
  static int ends[2] = {-1, -1};
  if (step == 1) allow_many_descriptors();
  while (queued < step * MIB) {
    if (ends[0] < 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return false;
    ssize_t sent = send(ends[0], message, sizeof message, MSG_DONTWAIT);
    if (sent > 0) queued += sent;
    else if (errno != EAGAIN || close(ends[0]) != 0) return false;
    else ends[0] = -1;
  }
  return true;
}

// The kernel remembers that a name is missing. The longest names cost it about 700 bytes each.
static bool take_names(long step) {
  char name[PATH_MAX];
  for (long number = step * 1000; number < (step + 1) * 1000; number++) {
    snprintf(name, sizeof name, "%s/%0*ld", path, NAME_MAX, number);
    if (access(name, F_OK) == 0 || errno != ENOENT) return false;
  }
  return true;
}

static void prod(int number) {
  (void)number;
  prodded = true;
}

static void leave(int number) {
  (void)number;
  _exit(0);
}

static void terminate(int number) {
  static const char line[] = "SIGTERM\n";
  if (write(STDOUT_FILENO, line, sizeof line - 1) < 0 || linger == 0) leave(number);
  signal(SIGTERM, SIG_IGN);
  alarm(linger);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void sleep_until(double moment) {
  for (double left; (left = moment - now()) > 0;) usleep(left > 1 ? 1e6 : left * 1e6);
}

_Noreturn static void usage(void) {
  fputs(USAGE, stderr);
  exit(2);
}

static double number(const char *text) {
  char *end;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= 0)) usage();
  return value;
}

static void take_all(const char *mode, long first, bool waits, long total, double rate, double delay) {
  bool (*take)(long) = !strcmp(mode, "mem")       ? take_memory
                       : !strcmp(mode, "disk")    ? take_disk
                       : !strcmp(mode, "inodes")  ? take_inode
                       : !strcmp(mode, "pids")    ? take_pid
                       : !strcmp(mode, "cache")   ? take_cache
                       : !strcmp(mode, "sockets") ? take_socket_buffers
                       : !strcmp(mode, "names")   ? take_names
                       : !strcmp(mode, "files")   ? take_file
                       : !strcmp(mode, "inotify") ? take_inotify
                       : !strcmp(mode, "watches") ? take_watch
                       : !strcmp(mode, "send")    ? take_bandwidth
                                                  : NULL;
  if (!take) usage();
  for (long step = 1; step <= first; step++) take(step);
  if (waits) dprintf(STDOUT_FILENO, "waiting\n");
  while (waits && !prodded) usleep(20000);
  prodded = false;
  double start = now() + delay;
  sleep_until(start);
  for (long step = first + 1; step <= total; step++) {
    if (!take(step)) {
      perror("hog");
      return;
    }
    dprintf(STDOUT_FILENO, "%.4f %ld\n", now(), step);
    if (rate > 0) sleep_until(start + (step - first) / rate);
  }
  srandom(getpid());
  while (take == take_cache) {
    take(1 + random() % total);
    if (rate > 0) usleep(1e6 / rate);
  }
}

int main(int argc, char **argv) {
  double delay = 0;
  long first = 0, sharers = 0;
  bool waits = false;
  for (int option; (option = getopt(argc, argv, "d:f:s:t:w")) != -1;) {
    if (option == 'd') delay = number(optarg);
    else if (option == 'f') first = number(optarg);
    else if (option == 's') sharers = number(optarg);
    else if (option == 'w') waits = true;
    else if (option == 't') linger = number(optarg);
    else usage();
  }
  argc -= optind;
  argv += optind;
  signal(SIGTERM, terminate);
  signal(SIGALRM, leave);
  signal(SIGUSR1, prod);
  if (argc == 4) path = argv[3];
  if (argc == 3 || argc == 4)
    take_all(argv[0], first, waits, number(argv[1]), number(argv[2]), delay);
  else if (argc != 1 || strcmp(argv[0], "idle")) usage();
  for (long sharer = 1; sharer <= sharers; sharer++) take_pid(sharer);
  for (;;) prodded ? usleep(200000) : pause();
}
