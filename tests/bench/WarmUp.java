import java.util.HashMap;
import java.util.Random;

/** A service that fills its cache as requests come, and makes garbage for each of them. */
public class WarmUp {
  static final int KEYS = 20_000;
  static final int VALUE_BYTES = 8_000;
  static final long SECONDS = 30;

  public static void main(String[] arguments) throws InterruptedException {
    var cache = new HashMap<Integer, byte[]>();
    var random = new Random(1);
    for (long start = System.nanoTime(); System.nanoTime() - start < SECONDS * 1e9; ) {
      for (int request = 0; request < 60; request++) {
        cache.put(random.nextInt(KEYS), new byte[VALUE_BYTES]);
      }
      Thread.sleep(10);
    }
    System.out.println("done");
    Thread.sleep(Long.MAX_VALUE);
  }
}
