package lastbyte.lb25519;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.Provider;
import java.security.PublicKey;
import java.security.SecureRandom;
import java.security.Security;
import java.security.spec.X509EncodedKeySpec;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Keys and vectors from raw bytes, by the JDK's code alone. */
final class Fixtures {
  static final Provider OURS = new Lb25519Provider();
  static final Provider JDK = Security.getProvider("SunEC");
  static final HexFormat HEX = HexFormat.of();

  private static final Map<String, String> PUBLIC_KEY_PREFIXES =
      Map.of("X25519", "302a300506032b656e032100", "Ed25519", "302a300506032b6570032100");

  /** Gives a key generator the secret that it was last told. */
  static final class Replay extends SecureRandom {
    private static final long serialVersionUID = 1L;
    byte[] secret;

    @Override
    public void nextBytes(byte[] output) {
      System.arraycopy(secret, 0, output, 0, output.length);
    }
  }

  private Fixtures() {}

  /** The quoted hexadecimal values of a file of vectors, in order. */
  static List<byte[]> values(String path) throws IOException {
    String text = Files.readString(Path.of(path)).replace("\"\"\"", "\"").replace("\n", "");
    return Pattern.compile("\"(.*?)\"")
        .matcher(text)
        .results()
        .map(match -> HEX.parseHex(match.group(1)))
        .toList();
  }

  static KeyPair pair(Provider provider, String curve, byte[] secret)
      throws GeneralSecurityException {
    Replay replay = new Replay();
    replay.secret = secret;
    KeyPairGenerator generator = KeyPairGenerator.getInstance(curve, provider);
    generator.initialize(255, replay);
    return generator.generateKeyPair();
  }

  static PublicKey publicKey(String curve, byte[] raw) throws GeneralSecurityException {
    byte[] encoded = HEX.parseHex(PUBLIC_KEY_PREFIXES.get(curve) + HEX.formatHex(raw));
    return KeyFactory.getInstance(curve, JDK).generatePublic(new X509EncodedKeySpec(encoded));
  }

  static byte[] raw(PublicKey key) {
    byte[] encoded = key.getEncoded();
    return Arrays.copyOfRange(encoded, encoded.length - 32, encoded.length);
  }
}
