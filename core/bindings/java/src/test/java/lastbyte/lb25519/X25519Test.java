package lastbyte.lb25519;

import static lastbyte.lb25519.Fixtures.HEX;
import static lastbyte.lb25519.Fixtures.JDK;
import static lastbyte.lb25519.Fixtures.OURS;
import static lastbyte.lb25519.Fixtures.pair;
import static lastbyte.lb25519.Fixtures.publicKey;
import static lastbyte.lb25519.Fixtures.raw;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.security.InvalidKeyException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.NoSuchAlgorithmException;
import java.security.Provider;
import java.security.PublicKey;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import javax.crypto.KeyAgreement;
import javax.crypto.ShortBufferException;
import org.junit.jupiter.api.Test;

class X25519Test {
  private static byte[] agree(Provider provider, KeyPair own, PublicKey peer) throws Exception {
    KeyAgreement agreement = KeyAgreement.getInstance("XDH", provider);
    agreement.init(own.getPrivate());
    agreement.doPhase(peer, true);
    return agreement.generateSecret();
  }

  @Test
  void rfc7748Vectors() throws Exception {
    List<byte[]> values = Fixtures.values("../tests/rfc7748.toml");
    assertEquals(5 * 3, values.size());
    for (int i = 0; i < values.size(); i += 3) {
      KeyPair own = pair(OURS, "X25519", values.get(i));
      byte[] peer = values.get(i + 1);
      assertArrayEquals(values.get(i + 2), agree(OURS, own, publicKey("X25519", peer)));
      assertEquals(peer[0] == 9, Arrays.equals(values.get(i + 2), raw(own.getPublic())));
    }
  }

  @Test
  void agreesWithTheJdk() throws Exception {
    Random random = new Random(7748);
    byte[] secret = new byte[32];
    for (int turn = 0; turn < 64; turn++) {
      random.nextBytes(secret);
      KeyPair ours = pair(OURS, "X25519", secret);
      KeyPair theirs = pair(JDK, "X25519", secret);
      assertEquals(theirs.getPublic(), ours.getPublic());
      assertEquals(theirs.getPrivate(), ours.getPrivate());

      byte[] coordinate = new byte[Math.min(turn + 1, 32)]; // short numbers need padding
      random.nextBytes(coordinate);
      PublicKey peer = publicKey("X25519", Arrays.copyOf(coordinate, 32));
      assertArrayEquals(agree(JDK, theirs, peer), agree(OURS, ours, peer));
    }
  }

  @Test
  void refusesThePeersThatTheJdkRefuses() throws Exception {
    KeyPair own = pair(JDK, "X25519", new byte[32]);
    List<PublicKey> peers =
        List.of(
            publicKey("X25519", new byte[32]),
            publicKey("X25519", HEX.parseHex("ee" + "ff".repeat(31))),
            publicKey("Ed25519", raw(own.getPublic())),
            KeyPairGenerator.getInstance("X448").generateKeyPair().getPublic());
    for (Provider provider : List.of(JDK, OURS)) {
      for (PublicKey peer : peers) {
        assertThrows(InvalidKeyException.class, () -> agree(provider, own, peer));
      }
    }
  }

  @Test
  void goesThroughTheSameStatesAsTheJdk() throws Exception {
    KeyPair own = pair(JDK, "X25519", new byte[32]);
    PublicKey peer = own.getPublic();
    byte[] expected = agree(JDK, own, peer);
    for (Provider provider : List.of(JDK, OURS)) {
      KeyAgreement agreement = KeyAgreement.getInstance("X25519", provider);
      assertThrows(IllegalStateException.class, () -> agreement.doPhase(peer, true));
      agreement.init(own.getPrivate());
      assertThrows(IllegalStateException.class, agreement::generateSecret);
      assertThrows(IllegalStateException.class, () -> agreement.doPhase(peer, false));
      agreement.doPhase(peer, true);
      assertThrows(IllegalStateException.class, () -> agreement.doPhase(peer, true));
      assertThrows(NoSuchAlgorithmException.class, () -> agreement.generateSecret("AES"));
      byte[] output = new byte[40];
      assertThrows(ShortBufferException.class, () -> agreement.generateSecret(output, 9));
      assertEquals(32, agreement.generateSecret(output, 8));
      assertArrayEquals(expected, Arrays.copyOfRange(output, 8, 40));
      agreement.doPhase(peer, true);
      assertArrayEquals(expected, agreement.generateSecret("TlsPremasterSecret").getEncoded());
    }
  }
}
