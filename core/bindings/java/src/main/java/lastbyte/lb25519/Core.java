package lastbyte.lb25519;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProviderException;

/** The functions of lb25519.h. Each writes its result to its first argument. */
final class Core {
  static final int KEY_BYTES = 32;
  static final int SIGNATURE_BYTES = 64;
  static final int EXPANDED_KEY_BYTES = 96; // ends with the public key

  private static boolean loaded;

  private Core() {}

  /** Loads the library from the jar, by way of a file that only this user can write. */
  @SuppressWarnings("restricted")
  static synchronized void load() {
    if (loaded) {
      return;
    }
    String cpu = System.getProperty("os.arch");
    try (InputStream library = Core.class.getResourceAsStream(cpu + "/liblb25519_jni.so")) {
      if (library == null) {
        throw new ProviderException("This lb25519 jar was not built for " + cpu + ".");
      }
      Path file = Files.createTempFile("lb25519", ".so");
      try {
        try (OutputStream copy = Files.newOutputStream(file)) {
          library.transferTo(copy);
        }
        System.load(file.toAbsolutePath().toString());
      } finally {
        Files.delete(file);
      }
    } catch (IOException | UnsatisfiedLinkError cause) {
      throw new ProviderException(
          "lb25519 cannot load its library. It needs Linux, and java.io.tmpdir must name a folder"
              + " where files can be written and run.",
          cause);
    }
    loaded = true;
  }

  static native String backend();

  static native void x25519PublicKey(byte[] publicKey, byte[] privateKey);

  /** Returns false if the peer's key has small order. */
  static native boolean x25519(byte[] shared, byte[] privateKey, byte[] peer);

  static native void ed25519Expand(byte[] expandedKey, byte[] seed);

  /** The message must hold {@code length} bytes, and no other thread may change it. */
  static native void ed25519Sign(byte[] signature, byte[] expandedKey, byte[] message, int length);

  /** The message must hold {@code length} bytes. */
  static native boolean ed25519Verify(byte[] signature, byte[] key, byte[] message, int length);
}
