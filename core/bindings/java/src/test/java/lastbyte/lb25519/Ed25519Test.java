package lastbyte.lb25519;

import static lastbyte.lb25519.Fixtures.HEX;
import static lastbyte.lb25519.Fixtures.JDK;
import static lastbyte.lb25519.Fixtures.OURS;
import static lastbyte.lb25519.Fixtures.pair;
import static lastbyte.lb25519.Fixtures.publicKey;
import static lastbyte.lb25519.Fixtures.raw;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.security.InvalidKeyException;
import java.security.KeyPair;
import java.security.Provider;
import java.security.Signature;
import java.security.SignatureException;
import java.security.spec.EdDSAParameterSpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class Ed25519Test {
  private static final byte[] MESSAGE = {1, 2, 3};

  private static byte[] sign(Provider provider, KeyPair key, byte[] message) throws Exception {
    Signature signer = Signature.getInstance("Ed25519", provider);
    signer.initSign(key.getPrivate());
    signer.update(message);
    return signer.sign();
  }

  private static boolean accepts(Provider provider, byte[] key, byte[] message, byte[] signature)
      throws Exception {
    Signature verifier = Signature.getInstance("Ed25519", provider);
    try {
      verifier.initVerify(publicKey("Ed25519", key));
      verifier.update(message);
      return verifier.verify(signature);
    } catch (InvalidKeyException | SignatureException refusal) {
      return false;
    }
  }

  @Test
  void rfc8032Vectors() throws Exception {
    List<byte[]> values = Fixtures.values("../../tests/rfc8032.toml");
    assertEquals(5 * 4, values.size());
    for (int i = 0; i < values.size(); i += 4) {
      KeyPair key = pair(OURS, "Ed25519", values.get(i));
      assertArrayEquals(values.get(i + 1), raw(key.getPublic()));
      assertArrayEquals(values.get(i + 3), sign(OURS, key, values.get(i + 2)));
      assertTrue(accepts(OURS, values.get(i + 1), values.get(i + 2), values.get(i + 3)));
    }
  }

  @Test
  void agreesWithTheJdk() throws Exception {
    Random random = new Random(8032);
    byte[] seed = new byte[32];
    for (int turn = 0; turn < 32; turn++) {
      byte[] message = new byte[turn * turn * turn];
      random.nextBytes(seed);
      random.nextBytes(message);
      KeyPair ours = pair(OURS, "Ed25519", seed);
      KeyPair theirs = pair(JDK, "Ed25519", seed);
      assertEquals(theirs.getPublic(), ours.getPublic());
      assertEquals(theirs.getPrivate(), ours.getPrivate());

      byte[] signature = sign(JDK, theirs, message);
      assertArrayEquals(signature, sign(OURS, ours, message));
      assertTrue(accepts(OURS, raw(ours.getPublic()), message, signature));
      signature[2 * turn] ^= 1;
      assertFalse(accepts(OURS, raw(ours.getPublic()), message, signature));
    }
  }

  @Test
  void judgesSmallOrderPointsInEveryEncodingAsTheJdkDoes() throws Exception {
    List<String> points = new ArrayList<>();
    for (String low : List.of("00", "01")) { // y = 0 and 1
      points.addAll(List.of(low + "00".repeat(31), low + "00".repeat(30) + "80"));
    }
    for (String low : List.of("ec", "ed", "ee")) { // y = p - 1, p and p + 1
      points.addAll(List.of(low + "ff".repeat(30) + "7f", low + "ff".repeat(31)));
    }
    int accepted = 0;
    for (String key : points) {
      for (String commitment : points) {
        byte[] signature = HEX.parseHex(commitment + "00".repeat(32));
        boolean verdict = accepts(JDK, HEX.parseHex(key), MESSAGE, signature);
        assertEquals(verdict, accepts(OURS, HEX.parseHex(key), MESSAGE, signature), key);
        accepted += verdict ? 1 : 0;
      }
    }
    assertTrue(accepted > 0);
  }

  @Test
  void takesMessagesInPiecesAndStartsAfreshAfterEach() throws Exception {
    KeyPair key = pair(OURS, "Ed25519", new byte[32]);
    byte[] expected = sign(JDK, key, MESSAGE);
    Signature signature = Signature.getInstance("EdDSA", OURS);
    signature.initSign(key.getPrivate());
    for (int turn = 0; turn < 2; turn++) {
      signature.update(MESSAGE[0]);
      signature.update(MESSAGE, 1, 1);
      signature.update(ByteBuffer.allocateDirect(1).put(MESSAGE[2]).flip());
      assertArrayEquals(expected, signature.sign());
    }
    signature.update(MESSAGE);
    signature.initVerify(key.getPublic());
    signature.update(MESSAGE);
    assertTrue(signature.verify(expected));
    for (int length : List.of(0, 63, 65)) {
      signature.update(MESSAGE);
      byte[] misfit = Arrays.copyOf(expected, length);
      assertThrows(SignatureException.class, () -> signature.verify(misfit));
    }
    signature.update(MESSAGE);
    assertTrue(signature.verify(expected));
  }

  @Test
  void honoursParametersBeforeAndAfterTheKey() throws Exception {
    KeyPair key = pair(OURS, "Ed25519", new byte[32]);
    for (boolean prehash : List.of(false, true)) {
      EdDSAParameterSpec parameters = new EdDSAParameterSpec(prehash, MESSAGE);
      for (List<Provider> sides : List.of(List.of(OURS, JDK), List.of(JDK, OURS))) {
        Signature signer = Signature.getInstance("Ed25519", sides.get(0));
        signer.initSign(key.getPrivate());
        signer.setParameter(parameters);
        signer.update(MESSAGE);
        Signature verifier = Signature.getInstance("Ed25519", sides.get(1));
        verifier.setParameter(parameters);
        verifier.initVerify(key.getPublic());
        verifier.update(MESSAGE);
        assertTrue(verifier.verify(signer.sign()));
      }
    }
  }
}
