package lastbyte.lb25519;

import static lastbyte.lb25519.Fixtures.JDK;
import static lastbyte.lb25519.Fixtures.OURS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.Provider;
import java.security.Security;
import java.security.Signature;
import java.security.spec.EdDSAParameterSpec;
import java.security.spec.NamedParameterSpec;
import java.security.spec.PKCS8EncodedKeySpec;
import javax.crypto.KeyAgreement;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** In first place, the provider takes its own curves and leaves the others working. */
class PreferredProviderTest {
  @BeforeAll
  static void install() {
    Security.insertProviderAt(OURS, 1);
  }

  @AfterAll
  static void remove() {
    Security.removeProvider(OURS.getName());
  }

  private static Provider expected(String curve) {
    return curve.endsWith("25519") ? OURS : JDK;
  }

  private static KeyPair generate(String family, String curve) throws Exception {
    KeyPairGenerator generator = KeyPairGenerator.getInstance(family);
    generator.initialize(new NamedParameterSpec(curve));
    KeyPair pair = generator.generateKeyPair();
    assertSame(expected(curve), generator.getProvider());
    PKCS8EncodedKeySpec stored = new PKCS8EncodedKeySpec(pair.getPrivate().getEncoded());
    assertEquals(pair.getPrivate(), KeyFactory.getInstance(family, OURS).generatePrivate(stored));
    return pair;
  }

  @ParameterizedTest
  @ValueSource(strings = {"X25519", "x25519", "X448"})
  void agreement(String curve) throws Exception {
    KeyPair pair = generate("XDH", curve);
    KeyAgreement agreement = KeyAgreement.getInstance("XDH");
    agreement.init(pair.getPrivate());
    agreement.doPhase(pair.getPublic(), true);
    assertEquals(curve.equals("X448") ? 56 : 32, agreement.generateSecret().length);
    assertSame(expected(curve), agreement.getProvider());
  }

  @ParameterizedTest
  @ValueSource(strings = {"Ed25519", "Ed448"})
  void signature(String curve) throws Exception {
    KeyPair pair = generate("EdDSA", curve);
    Signature signer = Signature.getInstance("EdDSA");
    signer.initSign(pair.getPrivate());
    assertSame(expected(curve), signer.getProvider());

    Signature verifier = Signature.getInstance("EdDSA");
    verifier.setParameter(new EdDSAParameterSpec(false));
    verifier.initVerify(pair.getPublic());
    signer.update((byte) 1);
    verifier.update((byte) 1);
    assertTrue(verifier.verify(signer.sign()));
  }
}
