package lastbyte.lb25519;

import static lastbyte.lb25519.Fixtures.JDK;
import static lastbyte.lb25519.Fixtures.OURS;
import static lastbyte.lb25519.Fixtures.pair;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.security.Key;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GeneratedKeyTest {
  private static void assertInterchangeable(Key theirs, Key ours) throws Exception {
    assertEquals(theirs, ours);
    assertEquals(ours, theirs);
    assertEquals(theirs.hashCode(), ours.hashCode());
    assertEquals(theirs.getAlgorithm(), ours.getAlgorithm());
    assertEquals(theirs.getFormat(), ours.getFormat());
    assertEquals(theirs, KeyFactory.getInstance(ours.getAlgorithm(), JDK).translateKey(ours));

    ByteArrayOutputStream stored = new ByteArrayOutputStream();
    new ObjectOutputStream(stored).writeObject(ours);
    ObjectInputStream input = new ObjectInputStream(new ByteArrayInputStream(stored.toByteArray()));
    assertEquals(theirs, input.readObject());
  }

  @ParameterizedTest
  @ValueSource(strings = {"X25519", "Ed25519"})
  void standsInForTheJdksKey(String curve) throws Exception {
    KeyPair ours = pair(OURS, curve, new byte[32]);
    KeyPair theirs = pair(JDK, curve, new byte[32]);
    assertInterchangeable(theirs.getPublic(), ours.getPublic());
    assertInterchangeable(theirs.getPrivate(), ours.getPrivate());
  }

  @ParameterizedTest
  @ValueSource(strings = {"XDH", "EdDSA"})
  void isNewEachTime(String name) throws Exception {
    KeyPairGenerator generator = KeyPairGenerator.getInstance(name, OURS);
    assertNotEquals(generator.genKeyPair().getPublic(), generator.genKeyPair().getPublic());
  }
}
